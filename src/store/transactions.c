#include "store/transactions.h"

#include <inttypes.h>
#include <string.h>

#include "db/array.h"
#include "store/id_list.h"
#include "store/numbers.h"

#define INTO "INTO outbox_transaction (id, attempt, name, request_hash, participants, due_after) "
#define COLUMNS 6
#define SELECT_RECORDS                                                                                         \
    "SELECT id, attempt, name, request_hash, participants, state, reason, last_error, created_at, due_after, " \
    "finished_at, {now} FROM outbox_transaction "
/* Attempts are random, so one never matches under another's id. */
#define THESE_ATTEMPTS " WHERE id $1 AND {attempt_in_$2}"
#define THIS_ATTEMPT " WHERE id = $1 AND attempt = $2"
#define EXPIRED "finished_at BETWEEN 1 AND {now} - $1 ORDER BY finished_at LIMIT " G_STRINGIFY(TXN_BATCH_ROWS)

/* IGNORE would also cut a value short, but all of these have been checked. */
static const DbQuery INSERT = {
    .postgres = "INSERT " INTO "SELECT unnest(CAST($1 AS TEXT[])), unnest(CAST($2 AS BIGINT[])), "
                "unnest(CAST($3 AS TEXT[])), unnest(CAST($4 AS BYTEA[])), unnest(CAST($5 AS TEXT[])), "
                "unnest(CAST($6 AS BIGINT[])) ON CONFLICT (id) DO NOTHING",
    .mysql = "INSERT IGNORE " INTO "VALUES $1",
    .sqlite = "INSERT " INTO "VALUES $1 ON CONFLICT (id) DO NOTHING",
    .recurs = true};
static const DbQuery DECIDE = {"UPDATE outbox_transaction SET state = $3, reason = $4" THESE_ATTEMPTS " AND state = 0",
                               .recurs = true};
static const DbQuery FINISH = {"UPDATE outbox_transaction SET finished_at = {now}, last_error = NULL" THESE_ATTEMPTS,
                               .may_defer = true, .recurs = true};
/* The sum keeps the planner to the primary key. */
static const DbQuery POSTPONE = {"UPDATE outbox_transaction SET due_after = {now} - created_at + $3, last_error = $4, "
                                 "finished_at = 0" THIS_ATTEMPT " AND finished_at + 0 BETWEEN 0 AND $5"};
static const DbQuery ABANDON = {"UPDATE outbox_transaction SET finished_at = -1" THIS_ATTEMPT
                                " AND finished_at + 0 = 0 AND state <> 0"};
static const DbQuery PURGE = {
    "DELETE FROM outbox_transaction WHERE id IN (SELECT id FROM outbox_transaction WHERE " EXPIRED ")",
    .postgres = "DELETE FROM outbox_transaction WHERE finished_at + 0 > 0 "
                "AND id = ANY (ARRAY(SELECT id FROM outbox_transaction WHERE " EXPIRED "))",
    .mysql = "DELETE FROM outbox_transaction WHERE " EXPIRED,
};
static const DbQuery READ = {SELECT_RECORDS "WHERE id $1"};
static const DbQuery UNFINISHED = {SELECT_RECORDS "WHERE finished_at = 0 ORDER BY created_at LIMIT $1"};
static const DbQuery DUE = {SELECT_RECORDS "WHERE finished_at = 0 AND created_at + due_after <= {now} "
                                           "ORDER BY created_at + due_after LIMIT $1"};
static const DbQuery COUNT = {
    "SELECT COUNT(*) FROM outbox_transaction WHERE finished_at = 0 AND created_at <= {now} - $1"};

TxnRecord *txn_record_copy(const TxnRecord *record)
{
    TxnRecord *copy = g_memdup2(record, sizeof *record);
    copy->id = g_strdup(record->id);
    copy->name = g_strdup(record->name);
    copy->participants = g_strdup(record->participants);
    copy->reason = g_strdup(record->reason);
    copy->last_error = g_strdup(record->last_error);
    return copy;
}

void txn_record_free(TxnRecord *record)
{
    g_free(record->id);
    g_free(record->name);
    g_free(record->participants);
    g_free(record->reason);
    g_free(record->last_error);
    g_free(record);
}

int64_t txn_log_insert(Db *db, const TxnRecord *const *records, size_t count, GError **error)
{
    size_t total = count * COLUMNS;
    g_autofree DbArg *args = g_new0(DbArg, total + 2); /* the list's text, the values, and DB_ARG_END */
    DbArg *next = args + 1;
    for (size_t i = 0; i < count; i++) {
        const TxnRecord *record = records[i];
        *next++ = db_text(record->id);
        *next++ = db_int(record->attempt);
        *next++ = db_text(record->name);
        *next++ = db_bytes((Bytes){(const char *)record->request_hash, TXN_HASH_BYTES});
        *next++ = db_text(record->participants);
        *next++ = db_int(record->due_after_us);
    }
    if (db_traits(db)->dialect == DB_POSTGRES)
        return db_change_by_columns(db, &INSERT, args + 1, count, COLUMNS, error);
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; i < total; i++)
        g_string_append_printf(values, "%s$%zu", i % COLUMNS > 0 ? "," : i > 0 ? "),(" : "(", i + 2);
    args[0] = db_sql(g_string_append_c(values, ')')->str);
    return db_change(db, &INSERT, args, error);
}

static GPtrArray *ids_of(const TxnRecord *const *records, size_t count)
{
    GPtrArray *ids = g_ptr_array_sized_new((guint)count);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(ids, records[i]->id);
    return ids;
}

static int64_t change_attempts(Db *db, const DbQuery *query, const TxnRecord *const *records, size_t count,
                               TxnState state, const char *reason, GError **error)
{
    g_autoptr(GPtrArray) ids = ids_of(records, count);
    g_autoptr(GPtrArray) attempts = g_ptr_array_new_null_terminated((guint)count, g_free, true);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(attempts, g_strdup_printf("%" PRId64, records[i]->attempt));
    g_autofree char *joined = g_strjoinv(",", (char **)attempts->pdata);
    g_autofree char *storable = db_storable_remark(db, reason);
    return id_list_change(db, query, ids, DB_ARGS(db_text(joined), db_int(state), db_text(storable)), error);
}

int64_t txn_log_decide(Db *db, const TxnRecord *const *records, size_t count, TxnState state, const char *reason,
                       GError **error)
{
    return change_attempts(db, &DECIDE, records, count, state, reason, error);
}

int64_t txn_log_finish(Db *db, const TxnRecord *const *records, size_t count, GError **error)
{
    return change_attempts(db, &FINISH, records, count, TXN_UNDECIDED, NULL, error);
}

int64_t txn_log_postpone(Db *db, const TxnRecord *record, int64_t pause_us, bool reopen, GError **error)
{
    g_autofree char *last_error = db_storable_remark(db, record->last_error);
    return db_change(db, &POSTPONE,
                     DB_ARGS(db_text(record->id), db_int(record->attempt), db_int(pause_us), db_text(last_error),
                             db_int(reopen ? NEVER : 0)),
                     error);
}

int64_t txn_log_abandon(Db *db, const TxnRecord *record, GError **error)
{
    return db_change(db, &ABANDON, DB_ARGS(db_text(record->id), db_int(record->attempt)), error);
}

int64_t txn_log_purge(Db *db, int64_t age_us, GError **error)
{
    return db_change(db, &PURGE, DB_ARGS(db_int(age_us)), error);
}

/* Takes the rows, which may be NULL. */
static GPtrArray *records_of(DbRows *taken)
{
    g_autoptr(DbRows) rows = taken;
    if (rows == NULL)
        return NULL;
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)txn_record_free);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        TxnRecord *record = g_new(TxnRecord, 1);
        *record = (TxnRecord){
            .id = g_strdup(db_rows_text(rows, row, 0)),
            .attempt = db_rows_int(rows, row, 1),
            .name = g_strdup(db_rows_text(rows, row, 2)),
            .participants = g_strdup(db_rows_text(rows, row, 4)),
            .state = (TxnState)db_rows_int(rows, row, 5),
            .reason = g_strdup(db_rows_text(rows, row, 6)),
            .last_error = g_strdup(db_rows_text(rows, row, 7)),
            .created_at_us = db_rows_int(rows, row, 8),
            .due_after_us = db_rows_int(rows, row, 9),
            .finished_at_us = db_rows_int(rows, row, 10),
            .read_at_us = db_rows_int(rows, row, 11),
        };
        Bytes hash = db_rows_bytes(rows, row, 3);
        memcpy(record->request_hash, hash.data, MIN(hash.length, TXN_HASH_BYTES));
        g_ptr_array_add(records, record);
    }
    return records;
}

GPtrArray *txn_log_read(Db *db, const TxnRecord *const *records, size_t count, GError **error)
{
    g_autoptr(GPtrArray) ids = ids_of(records, count);
    return records_of(id_list_run(db, &READ, ids, NULL, error));
}

GPtrArray *txn_log_unfinished(Db *db, bool only_due, int64_t limit, GError **error)
{
    return records_of(db_run(db, only_due ? &DUE : &UNFINISHED, DB_ARGS(db_int(limit)), error));
}

bool txn_log_find(Db *db, const char *id, TxnRecord **found, GError **error)
{
    g_autoptr(GPtrArray) records = records_of(db_run(db, &READ, DB_ARGS(db_sql("= $2"), db_text(id)), error));
    *found = records != NULL && records->len > 0 ? g_ptr_array_steal_index(records, 0) : NULL;
    return records != NULL;
}

int64_t txn_log_count_unfinished(Db *db, int64_t age_us, GError **error)
{
    return number_read(db, &COUNT, DB_ARGS(db_int(age_us)), error);
}
