/* Red line 1. */
#include "ops/doctor/reconcile.h"
#include "ops/doctor/sightings.h"
#include "store/inventory.h"

#define LOCK_WAIT_US (500 * MILLISECOND)
#define NO_REMOTE_CALLS "commit before any remote call, or make that call a message of its own"

static const char *const CONVERSIONS[] = {
    [DB_POSTGRES] = "run ALTER TABLE ... SET LOGGED, or keep the data in a local table",
    [DB_MYSQL] = "run ALTER TABLE ... ENGINE = InnoDB",
};

typedef struct {
    size_t count;
    GPtrArray *flawed; /* "orders (MyISAM)" */
} Tables;

static void tables_clear(Tables *tables)
{
    g_clear_pointer(&tables->flawed, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tables, tables_clear)

static bool read_tables(const Exam *exam, bool own, Tables *tables, GError **error)
{
    g_autoptr(DbRows) rows = inventory_storage(exam->db, error);
    g_autoptr(GHashTable) own_names = inventory_own_tables(db_traits(exam->db)->dialect);
    tables->flawed = g_ptr_array_new_with_free_func(g_free);
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
        const char *name = db_rows_text(rows, row, TABLE_NAME);
        if ((g_hash_table_contains(own_names, name) != 0) != own)
            continue;
        tables->count++;
        if (!db_rows_is_null(rows, row, TABLE_FLAW))
            g_ptr_array_add(tables->flawed, g_strdup_printf("%s (%s)", name, db_rows_text(rows, row, TABLE_FLAW)));
    }
    return rows != NULL;
}

static bool find_flawed(Exam *exam, Verdict verdict, const Tables *tables)
{
    g_autofree char *names = exam_list(tables->flawed);
    return exam_find(exam, verdict, CONVERSIONS[db_traits(exam->db)->dialect],
                     "a rollback or a crash can part these from the rest of a transaction: %s", names);
}

static bool check_outbox_tables(Exam *exam, GError **error)
{
    g_auto(Tables) tables = {0};
    if (!read_tables(exam, true, &tables, error))
        return false;
    return tables.flawed->len > 0 ? find_flawed(exam, VERDICT_FAIL, &tables)
                                  : exam_pass(exam, "all %zu are transactional", tables.count);
}

/* Only a warning, since nothing shows which of them are written together with a message. */
static bool check_business_tables(Exam *exam, GError **error)
{
    g_auto(Tables) tables = {0};
    if (!read_tables(exam, false, &tables, error))
        return false;
    if (tables.flawed->len > 0)
        return find_flawed(exam, VERDICT_WARN, &tables);
    if (tables.count > 0)
        return exam_pass(exam, "other tables that the account sees: %zu, all transactional", tables.count);
    if (db_traits(exam->db)->dialect == DB_MYSQL)
        return exam_find(exam, VERDICT_NOT_CHECKED, "grant it a right on the business tables, such as REFERENCES",
                         "the account sees no table but outboxd's");
    return exam_find(exam, VERDICT_WARN, "run `outboxd init` in the application's own database, and enqueue there",
                     "the database has no table but outboxd's, so no business write can share a transaction with it");
}

static bool do_nothing(G_GNUC_UNUSED Db *db, G_GNUC_UNUSED void *data, G_GNUC_UNUSED GError **error)
{
    return true;
}

/* With one writer at a time, getting the lock shows that nobody idles with it. */
static bool check_write_lock(Exam *exam, GError **error)
{
    g_autoptr(GError) failure = NULL;
    db_limit_lock_wait(exam->db, MIN(exam->config->doctor.idle_transaction_us, LOCK_WAIT_US));
    bool locked = db_transact_once(exam->db, do_nothing, NULL, &failure);
    db_limit_lock_wait(exam->db, NEVER);
    if (locked)
        return exam_pass(exam, "no transaction keeps the write lock at this moment");
    if (g_error_matches(failure, DB_ERROR, DB_ERROR_CONFLICT))
        return exam_find(exam, VERDICT_WARN, NO_REMOTE_CALLS,
                         "the write lock did not come free; SQLite does not show who has it, or whether it enqueued");
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool check_idle_transactions(Exam *exam, GError **error)
{
    static const Lookout IDLE = {server_idle_producers, "idle after an enqueue", {NO_REMOTE_CALLS, NO_REMOTE_CALLS}};
    if (db_traits(exam->db)->single_writer)
        return check_write_lock(exam, error);
    return sightings_judge(exam, &IDLE, exam->config->doctor.idle_transaction_us, error);
}

static const Check CHECKS[] = {
    {"outbox_tables", "outboxd's tables are transactional", SCOPE_DATABASE, check_outbox_tables},
    {"business_tables", "The business tables are beside them, and transactional", SCOPE_DATABASE,
     check_business_tables},
    {"idle_transactions", "No transaction idles after an enqueue", SCOPE_DATABASE, check_idle_transactions},
    {"reconcile", "Every business row has its message", SCOPE_DATABASE, reconcile_judge},
    {0},
};

const Group TRANSACTIONS_GROUP = {
    1, "transactions", "Business and message writes share one local transaction, with no remote call inside", CHECKS};
