#include "store/removal.h"

#include "store/numbers.h"
#include "store/queues.h"
#include "store/shards.h"

#define BATCH_MAX_BYTES (8 * MIB)

#define THESE " FROM $2 WHERE route_id = $1 AND seq $3"
#define KEPT "route_id, seq, id, created_at, retry_count, attempts, last_error, trail, topic, msg_key"

/* Adding 0 keeps the planner from the index on died_at. */
#define DIED_BY " AND died_at + 0 <= $5"
static const DbQuery FIND = {"SELECT seq, key_hash, holds" THESE "$4 ORDER BY seq"};
static const DbQuery RECORD = {"INSERT INTO outbox_history (discarded, ended_at, " KEPT
                               ") SELECT 1, {now}, " KEPT THESE};
static const DbQuery DELETE = {"DELETE" THESE};
static const DbQuery FIRST = {
    "SELECT seq, $4 FROM $2 WHERE route_id = $1 AND seq < $3 ORDER BY seq LIMIT " G_STRINGIFY(REMOVAL_MAX_ROWS)};

size_t removal_fit(const DbRows *rows, size_t first, size_t max_rows, size_t size_column)
{
    size_t count = 0;
    for (size_t bytes = 0; count < max_rows && first + count < db_rows_count(rows) && bytes < BATCH_MAX_BYTES; count++)
        bytes += (size_t)db_rows_int(rows, first + count, size_column);
    return count;
}

static int64_t change(Db *db, const DbQuery *query, const char *table, int64_t route_id, const GArray *seqs,
                      GError **error)
{
    g_autofree char *these = numbers_condition(seqs);
    return db_change(db, query, DB_ARGS(db_int(route_id), db_sql(table), db_sql(these)), error);
}

static int64_t discard(Db *db, const char *table, int64_t route_id, const GArray *seqs, int64_t died_by_us,
                       GError **error)
{
    g_autofree char *these = numbers_condition(seqs);
    g_autoptr(DbRows) rows = db_run(db, &FIND,
                                    DB_ARGS(db_int(route_id), db_sql(table), db_sql(these),
                                            db_sql(died_by_us != NEVER ? DIED_BY : ""), db_int(died_by_us)),
                                    error);
    if (rows == NULL)
        return -1;
    if (db_rows_count(rows) == 0)
        return 0;
    g_autoptr(GArray) found = numbers_of_column(rows, 0);
    g_autoptr(GArray) held = numbers_new();
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if (db_rows_int(rows, row, 2) != 0)
            numbers_add(held, db_rows_int(rows, row, 1));
    }
    if (change(db, &RECORD, table, route_id, found, error) < 0 ||
        change(db, &DELETE, table, route_id, found, error) < 0)
        return -1;
    int64_t made_due = queues_advance(db, route_id, held, NULL, error);
    return made_due < 0 || (made_due > 0 && !shards_wake(db, route_id, error)) ? -1 : (int64_t)found->len;
}

int64_t removal_discard_dead(Db *db, int64_t route_id, const GArray *seqs, int64_t died_by_us, GError **error)
{
    return discard(db, "outbox_dead", route_id, seqs, died_by_us, error);
}

int64_t removal_discard_pending(Db *db, int64_t route_id, const GArray *seqs, GError **error)
{
    return discard(db, "outbox_retry", route_id, seqs, NEVER, error);
}

int64_t removal_purge(Db *db, const char *table, int64_t route_id, int64_t before_seq, GError **error)
{
    const char *size = g_str_equal(table, "outbox_history") ? "0" : "size";
    g_autoptr(DbRows) rows =
        db_run(db, &FIRST, DB_ARGS(db_int(route_id), db_sql(table), db_int(before_seq), db_sql(size)), error);
    if (rows == NULL)
        return -1;
    g_autoptr(GArray) seqs = numbers_of_column(rows, 0);
    g_array_set_size(seqs, (guint)removal_fit(rows, 0, REMOVAL_MAX_ROWS, 1));
    return seqs->len > 0 ? change(db, &DELETE, table, route_id, seqs, error) : 0;
}
