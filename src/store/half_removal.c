#include "store/half_removal.h"

#include "store/id_list.h"
#include "store/numbers.h"

G_STATIC_ASSERT(HALF_RESERVED == 1 && HALF_CONFIRMED == 2 && HALF_CANCELLED == 3);

/* $2 is a table and $3 an age. */
typedef struct {
    const char *table, *is_old;
} Kind;
static const Kind HALVES = {"outbox_half", "state IN (2, 3) AND checker = '' AND state_at <= {now} - $3"};
static const Kind DECISIONS = {"outbox_decision", "decided_at <= {now} - $3"};

static const DbQuery OLD = {"SELECT id FROM $2 WHERE $1 LIMIT " G_STRINGIFY(ID_LIST_MAX)};
static const DbQuery COUNT_OLD = {"SELECT COUNT(*) FROM $2 WHERE $1", .may_scan = true};
/* Asked again: another caller may have deleted the row, and a new one taken its id. CASE keeps the planner to ids. */
static const DbQuery DELETE = {"DELETE FROM $2 WHERE id $1 AND CASE WHEN $4 THEN 1 ELSE 0 END = 1"};

/* Pages go by id, since a check moves a row within its queue. An index on the key would slow every reserve. */
#define SAME_ID "substr(id, 1)" /* keeps the planner from walking the primary key, past every decided row */
static const DbQuery OF_KEY = {
    "SELECT " SAME_ID " FROM outbox_half WHERE state <= 1 AND {key_is_$1} AND " SAME_ID " > $2"
    " AND COALESCE(headers, '') <> '" MESSAGE_ERASED "' ORDER BY 1 LIMIT " G_STRINGIFY(ID_LIST_MAX)};
static const DbQuery BLANK = {
    "UPDATE outbox_half SET headers = '" MESSAGE_ERASED "', idempotency_key = NULL,"
    " payload = NULL, payload_bytes = NULL, last_error = NULL WHERE id $1 AND state + 0 <= 1"};

static bool delete_old(Db *db, const Kind *kind, int64_t age_us, int64_t *deleted, GError **error)
{
    if (age_us == NEVER)
        return true;
    DbArg table = db_sql(kind->table);
    DbArg is_old = db_sql(kind->is_old);
    g_autoptr(DbRows) old = db_run(db, &OLD, DB_ARGS(is_old, table, db_int(age_us)), error);
    if (old == NULL || db_rows_count(old) == 0)
        return old != NULL;
    g_autoptr(GPtrArray) ids = id_list_of(old);
    int64_t count = id_list_change(db, &DELETE, ids, DB_ARGS(table, db_int(age_us), is_old), error);
    *deleted += MAX(count, 0);
    return count >= 0;
}

bool half_retention_step(Db *db, const RetentionConfig *retention, HalfDeletions *deleted, GError **error)
{
    return delete_old(db, &HALVES, retention->half_us, &deleted->halves, error) &&
           delete_old(db, &DECISIONS, retention->decision_us, &deleted->decisions, error);
}

static int64_t count_old(Db *db, const Kind *kind, int64_t age_us, GError **error)
{
    const DbArg *args = DB_ARGS(db_sql(kind->is_old), db_sql(kind->table), db_int(age_us));
    return age_us == NEVER ? 0 : number_read(db, &COUNT_OLD, args, error);
}

bool half_retention_preview(Db *db, const RetentionConfig *retention, HalfDeletions *deleted, GError **error)
{
    return (deleted->halves = count_old(db, &HALVES, retention->half_us, error)) >= 0 &&
           (deleted->decisions = count_old(db, &DECISIONS, retention->decision_us, error)) >= 0;
}

bool half_erasure_step(HalfErasure *erasure, Db *db, GError **error)
{
    g_autoptr(DbRows) last = g_steal_pointer(&erasure->page);
    const char *after = last != NULL ? db_rows_text(last, db_rows_count(last) - 1, 0) : "";
    erasure->page = db_run(db, &OF_KEY, DB_ARGS(db_text(erasure->key), db_text(after)), error);
    if (erasure->page == NULL)
        return false;
    g_autoptr(GPtrArray) ids = id_list_of(erasure->page);
    erasure->done = ids->len < ID_LIST_MAX;
    int64_t erased = ids->len == 0 || erasure->dry_run ? ids->len : id_list_change(db, &BLANK, ids, NULL, error);
    erasure->erased += MAX(erased, 0);
    return erased >= 0;
}

void half_erasure_clear(HalfErasure *erasure)
{
    g_clear_pointer(&erasure->page, db_rows_free);
}
