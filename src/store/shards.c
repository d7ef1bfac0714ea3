#include "store/shards.h"

#include "store/routes.h"

static const DbQuery LOCK = {
    "SELECT position_seq, token FROM outbox_lease WHERE route_id = $1 ORDER BY shard{for_update}"};
static const DbQuery WAKE = {"UPDATE outbox_lease SET wakes = wakes + 1 WHERE route_id = $1"};
static const DbQuery FENCE = {
    "UPDATE outbox_lease SET owner_id = 0, token = token + 1, version = version + 1,"
    " position_seq = CASE WHEN position_seq > $2 THEN $2 ELSE position_seq END WHERE route_id = $1"};
static const DbQuery REMOVE = {"DELETE FROM outbox_lease WHERE route_id = $1"};
static const DbQuery SET_TOKEN = {"UPDATE outbox_lease SET token = $2 WHERE route_id = $1"};
static const DbQuery SET_COUNT = {"UPDATE outbox_route SET shards = $2 WHERE route_id = $1"};

bool shards_lock(Db *db, int64_t route_id, Shards *shards, GError **error)
{
    g_autoptr(DbRows) rows =
        db_run(db, &LOCK, DB_ARGS(db_int(route_id == ROUTE_NONE ? LEASE_SEQUENCER : route_id)), error);
    if (rows == NULL)
        return false;
    /* PostgreSQL also finds none after waiting for a resharding; another try sees the new rows. */
    if (db_rows_count(rows) == 0) {
        g_set_error_literal(error, DB_ERROR, DB_ERROR_CONFLICT, "the route has just been dropped");
        return false;
    }
    Shards found = {.lowest_position = NEVER};
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        found.lowest_position = MIN(found.lowest_position, db_rows_int(rows, row, 0));
        found.highest_token = MAX(found.highest_token, db_rows_int(rows, row, 1));
    }
    if (shards != NULL)
        *shards = found;
    return true;
}

bool shards_wake(Db *db, int64_t route_id, GError **error)
{
    return db_change(db, &WAKE, DB_ARGS(db_int(route_id)), error) >= 0;
}

bool shards_fence(Db *db, int64_t route_id, int64_t position, GError **error)
{
    return db_change(db, &FENCE, DB_ARGS(db_int(route_id), db_int(position)), error) >= 0;
}

bool shards_replace(Db *db, int64_t route_id, const Shards *old, int64_t count, GError **error)
{
    return db_change(db, &REMOVE, DB_ARGS(db_int(route_id)), error) >= 0 &&
           routes_add_shards(db, route_id, count, old->lowest_position, error) &&
           db_change(db, &SET_TOKEN, DB_ARGS(db_int(route_id), db_int(old->highest_token + 1)), error) >= 0 &&
           db_change(db, &SET_COUNT, DB_ARGS(db_int(route_id), db_int(count)), error) >= 0;
}
