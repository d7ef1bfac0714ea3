#include "ops/transactions.h"

#include "core/error.h"
#include "txn/link.h"
#include "txn/txn_request.h"

#define END_TIMEOUT_US (10 * SECOND)

static Result *describe(const DatabaseConfig *database, const TxnRecord *record)
{
    Result *result = json_object_new_object();
    result_set_text(result, "database", database->name);
    result_set_text(result, "id", record->id);
    result_set_text(result, "name", record->name);
    result_set_text(result, "state", txn_state_name(record->state));
    result_set_text(result, "reason", record->reason);
    result_set_bool(result, "finished", record->finished_at_us > 0);
    result_set_bool(result, "abandoned", record->finished_at_us == TXN_ABANDONED);
    Result *participants = result_set_list(result, "participants");
    g_auto(GStrv) labels = g_strsplit(record->participants, "\n", -1);
    for (char **label = labels; *label != NULL; label++)
        json_object_array_add(participants, result_text(*label));
    result_set_time(result, "created_at", record->created_at_us);
    result_set_age(result, "age_seconds", record->created_at_us, record->read_at_us);
    result_set_text(result, "last_error", record->last_error);
    return result;
}

/* NULL for a config without transactions, such as that of --db. */
static const char *log_name(const Config *config)
{
    return config->transactions != NULL ? config->transactions->database : NULL;
}

static bool list_there(Db *db, const DatabaseConfig *database, Result *entry, const void *limit, GError **error)
{
    Result *list = result_set_list(entry, "transactions");
    int64_t installation = 0;
    int64_t count = databases_reach(db, &installation, error) ? txn_log_count_unfinished(db, 0, error) : -1;
    g_autoptr(GPtrArray) records = count >= 0 ? txn_log_unfinished(db, false, *(const int64_t *)limit, error) : NULL;
    if (records == NULL)
        return false;
    result_set_int(entry, "unfinished", MAX(count, records->len));
    for (guint i = 0; i < records->len; i++)
        json_object_array_add(list, describe(database, records->pdata[i]));
    return true;
}

Result *transaction_list(const Config *config, int64_t limit, GError **error)
{
    Result *result = databases_each(config, log_name(config), DB_OPEN_EXISTING, list_there, &limit, error);
    if (result != NULL)
        databases_gather(result, "transactions");
    return result;
}

typedef struct {
    const DatabaseConfig *database;
    Db *db;
    int64_t installation;
    TxnRecord *record;
} Visit;

static void visit_clear(Visit *visit)
{
    db_free(visit->db);
    g_clear_pointer(&visit->record, txn_record_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Visit, visit_clear)

static bool read_record(Visit *visit, const char *id, GError **error)
{
    g_clear_pointer(&visit->record, txn_record_free);
    return txn_log_find(visit->db, id, &visit->record, error) &&
           (visit->record != NULL || outbox_fail(error, OUTBOX_ERROR_MISSING, "the log has no transaction %s", id));
}

static bool visit_open(Visit *visit, const Config *config, const char *id, GError **error)
{
    if (log_name(config) == NULL && config->databases->len > 1)
        return outbox_fail(error, OUTBOX_ERROR_UNKNOWN_NAME, TRANSACTIONS_OFF);
    return txn_check_id(id, error) && (visit->database = databases_pick(config, log_name(config), error)) != NULL &&
           (visit->db = databases_open(visit->database, DB_OPEN_EXISTING, error)) != NULL &&
           databases_reach(visit->db, &visit->installation, error) && read_record(visit, id, error);
}

Result *transaction_show(const Config *config, const char *id, GError **error)
{
    g_auto(Visit) visit = {0};
    return visit_open(&visit, config, id, error) ? describe(visit.database, visit.record) : NULL;
}

/* Fails with the first of the branches that may be left. */
static bool end_branches(const Participants *participants, const Visit *visit, GError **error)
{
    const TxnRecord *record = visit->record;
    const Participant *found[TWOPHASE_MAX_BRANCHES];
    size_t count = participants_of(participants, record, found, error);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(Link) link = found[i] != NULL ? link_new(found[i], END_TIMEOUT_US) : NULL;
        BranchName name = {visit->installation, record->attempt, i, record->id};
        if (link != NULL)
            link_end(link, name, record->name, record->state, *error == NULL ? error : NULL);
    }
    return *error == NULL;
}

static bool settle(const Participants *participants, Visit *visit, bool abandon, GError **error)
{
    TxnRecord *record = visit->record;
    g_autoptr(GError) left = NULL;
    if (record->state == TXN_UNDECIDED || record->finished_at_us > 0)
        return true;
    if (end_branches(participants, visit, &left))
        return txn_log_finish(visit->db, (const TxnRecord *[]){record}, 1, error) >= 0;
    g_free(record->last_error);
    record->last_error = g_strdelimit(g_strdup(left->message), "\n", ' ');
    return txn_log_postpone(visit->db, record, 0, false, error) >= 0 &&
           (!abandon || txn_log_abandon(visit->db, record, error) >= 0);
}

Result *transaction_resolve(const Config *config, const char *id, bool abandon, GError **error)
{
    g_autoptr(Participants) participants = participants_new(config, error);
    g_auto(Visit) visit = {0};
    bool resolved = participants != NULL && visit_open(&visit, config, id, error) &&
                    txn_log_decide(visit.db, (const TxnRecord *[]){visit.record}, 1, TXN_ABORTED,
                                   "an operator resolved it before it was decided", error) >= 0 &&
                    read_record(&visit, id, error) && settle(participants, &visit, abandon, error) &&
                    read_record(&visit, id, error);
    return resolved ? describe(visit.database, visit.record) : NULL;
}
