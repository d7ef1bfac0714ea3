#include "store/inbox_retention.h"

#include "store/inbox.h"
#include "store/numbers.h"

#define BATCH_ROWS 900 /* MariaDB turns a list of a thousand into a join, which may scan */
#define WALKS_PER_AGE 10

#define THE_WALK " FROM outbox_inbox_walk WHERE one = 1"
#define READ_WALK "SELECT consumer, idempotency_key, {now} - started_at" THE_WALK
static const DbQuery READ = {READ_WALK};
static const DbQuery LOCK = {READ_WALK "{for_update}"};
enum {
    WALK_CONSUMER,
    WALK_KEY,
    WALK_AGE,
};

static const DbQuery START = {"UPDATE outbox_inbox_walk SET started_at = {now} WHERE one = 1"};
static const DbQuery RESTART = {"UPDATE outbox_inbox_walk SET started_at = 0, consumer = NULL WHERE one = 1"};
static const DbQuery NEXT_CONSUMER = {"UPDATE outbox_inbox_walk SET idempotency_key = NULL, consumer ="
                                      " (SELECT MIN(consumer) FROM outbox_inbox WHERE consumer > $1) WHERE one = 1"};
static const DbQuery ADVANCE = {
    "UPDATE outbox_inbox_walk SET idempotency_key = $1, forgotten_to = {greatest}(forgotten_to, $2) WHERE one = 1"};
static const DbQuery FORGOTTEN_TO = {"SELECT forgotten_to" THE_WALK};

#define IS_OLD "received_at <= {now} - $1"
static const DbQuery NEXT_ROWS = {"SELECT idempotency_key, received_at, CASE WHEN " IS_OLD
                                  " THEN 1 ELSE 0 END FROM outbox_inbox"
                                  " WHERE consumer = $2 AND idempotency_key > $3 ORDER BY idempotency_key LIMIT $4"};
enum {
    ROW_KEY,
    ROW_RECEIVED_AT,
    ROW_IS_OLD,
};
static const DbQuery COUNT_OLD = {"SELECT COUNT(*) FROM outbox_inbox WHERE " IS_OLD, .may_scan = true};

typedef struct {
    int64_t age_us;
    InboxProgress progress;
} Step;

static bool is_due(const DbRows *walk, int64_t age_us)
{
    return db_rows_count(walk) > 0 && (!db_rows_is_null(walk, 0, WALK_CONSUMER) ||
                                       db_rows_int(walk, 0, WALK_AGE) >= CLAMP(age_us / WALKS_PER_AGE, MINUTE, DAY));
}

/* MySQL's consumers and keys are bytes, which need not be UTF-8. */
static DbArg name_arg(Db *db, Bytes name)
{
    return db_traits(db)->dialect == DB_MYSQL ? db_bytes(name) : db_text_bytes(name);
}

static bool delete_old(Db *db, Bytes consumer, const DbRows *rows, Step *step, GError **error)
{
    size_t count = db_rows_count(rows);
    g_autofree InboxEntry *entries = g_new0(InboxEntry, count);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    int64_t latest_us = 0;
    for (size_t row = 0; row < count; row++) {
        if (db_rows_int(rows, row, ROW_IS_OLD) == 0)
            continue;
        entries[row].key = db_rows_bytes(rows, row, ROW_KEY);
        g_ptr_array_add(old, &entries[row]);
        latest_us = MAX(latest_us, db_rows_int(rows, row, ROW_RECEIVED_AT));
    }
    step->progress.deleted = old->len;
    Bytes last_key = db_rows_bytes(rows, count - 1, ROW_KEY);
    return (old->len == 0 || inbox_delete(db, consumer, old, error)) &&
           db_change(db, &ADVANCE, DB_ARGS(name_arg(db, last_key), db_int(latest_us)), error) >= 0;
}

static bool take_step(Db *db, void *data, GError **error)
{
    Step *step = data;
    step->progress = (InboxProgress){0};
    g_autoptr(DbRows) walk = db_run(db, &LOCK, NULL, error);
    if (walk == NULL || !is_due(walk, step->age_us))
        return walk != NULL;
    step->progress.steps = 1;
    Bytes consumer = db_rows_bytes(walk, 0, WALK_CONSUMER);
    if (consumer.data == NULL)
        return db_change(db, &START, NULL, error) >= 0 &&
               db_change(db, &NEXT_CONSUMER, DB_ARGS(db_text("")), error) >= 0;

    Bytes after = db_rows_is_null(walk, 0, WALK_KEY) ? (Bytes){"", 0} : db_rows_bytes(walk, 0, WALK_KEY);
    const DbArg *args = DB_ARGS(db_int(step->age_us), name_arg(db, consumer), name_arg(db, after), db_int(BATCH_ROWS));
    g_autoptr(DbRows) rows = db_run(db, &NEXT_ROWS, args, error);
    if (rows == NULL || (db_rows_count(rows) > 0 && !delete_old(db, consumer, rows, step, error)))
        return false;
    return db_rows_count(rows) == BATCH_ROWS ||
           db_change(db, &NEXT_CONSUMER, DB_ARGS(name_arg(db, consumer)), error) >= 0;
}

bool inbox_retention_step(Db *db, int64_t age_us, InboxProgress *progress, GError **error)
{
    if (age_us == NEVER)
        return true;
    g_autoptr(DbRows) walk = db_run(db, &READ, NULL, error);
    Step step = {age_us};
    if (walk == NULL || (is_due(walk, age_us) && !db_transact(db, take_step, &step, error)))
        return false;
    progress->steps += step.progress.steps;
    progress->deleted += step.progress.deleted;
    return true;
}

bool inbox_retention_restart(Db *db, GError **error)
{
    return db_change(db, &RESTART, NULL, error) >= 0;
}

bool inbox_retention_preview(Db *db, int64_t age_us, int64_t *count, GError **error)
{
    *count = age_us == NEVER ? 0 : number_read(db, &COUNT_OLD, DB_ARGS(db_int(age_us)), error);
    return *count >= 0;
}

bool inbox_forgotten_to(Db *db, int64_t *time_us, GError **error)
{
    return (*time_us = number_read(db, &FORGOTTEN_TO, NULL, error)) >= 0;
}
