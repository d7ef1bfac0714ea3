#include "store/lease.h"

#include "core/error.h"

#define SELECT_LEASES "SELECT route_id, shard, owner_id, token, position_seq, version, wakes FROM outbox_lease"
#define THIS_LEASE " WHERE route_id = $1 AND shard = $2"

static const DbQuery READ = {SELECT_LEASES THIS_LEASE, .recurs = true, .only_reads = true};
static const DbQuery LOCK = {SELECT_LEASES THIS_LEASE "{for_update}", .recurs = true};
static const DbQuery LOCK_FREE = {SELECT_LEASES " WHERE $1{for_update_if_free}"};
static const DbQuery CLOCK = {"SELECT {now}"};
static const DbQuery LIST = {SELECT_LEASES " ORDER BY route_id, shard"};
static const DbQuery TAKE = {
    "UPDATE outbox_lease SET owner_id = $5, token = token + 1" THIS_LEASE " AND owner_id = $3 AND token = $4"
    " AND NOT EXISTS (SELECT 1 FROM outbox_instance WHERE instance_id = $3 AND expires_at > {now})"};
static const DbQuery RELEASE = {"UPDATE outbox_lease SET owner_id = 0, token = token + 1" THIS_LEASE
                                " AND owner_id = $3 AND token = $4"};

#define SET_POSITION                                       \
    "UPDATE outbox_lease SET position_seq = $7" THIS_LEASE \
    " AND owner_id = $3 AND token = $4 AND position_seq = $5 AND version = $6"
#define LEASE_CHANGED "the row of the lease has changed"
static const DbQuery ADVANCE = {SET_POSITION,
                                .postgres = "WITH advanced AS (" SET_POSITION
                                            " RETURNING 1) SELECT " DB_HAS_ROWS("advanced", "1", LEASE_CHANGED),
                                .recurs = true, .may_defer = true};

static const DbQuery RENEW = {
    "UPDATE outbox_instance SET routes = $2, leaving = $3, expires_at = {now} + $4 WHERE instance_id = $1"};
static const DbQuery JOIN = {"INSERT INTO outbox_instance (instance_id, routes, leaving, expires_at, name, started_at)"
                             " VALUES ($1, $2, $3, {now} + $4, $5, {now})"};
static const DbQuery REMOVE = {"DELETE FROM outbox_instance WHERE instance_id = $1 OR expires_at < {now} - $2",
                               .may_scan = true};
static const DbQuery LIVE = {
    "SELECT instance_id, routes, leaving, {now} FROM outbox_instance WHERE expires_at > {now} ORDER BY instance_id"};

bool lease_equal(const Lease *a, const Lease *b)
{
    return a->route_id == b->route_id && a->shard == b->shard && a->owner_id == b->owner_id && a->token == b->token;
}

static LeaseRow lease_row(const DbRows *rows, size_t row)
{
    return (LeaseRow){
        .lease = {db_rows_int(rows, row, 0), db_rows_int(rows, row, 1), db_rows_int(rows, row, 2),
                  db_rows_int(rows, row, 3)},
        .position = db_rows_int(rows, row, 4),
        .version = db_rows_int(rows, row, 5),
        .wakes = db_rows_int(rows, row, 6),
    };
}

static bool read_one(Db *db, const DbQuery *query, int64_t route_id, int64_t shard, LeaseRow *row, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, query, DB_ARGS(db_int(route_id), db_int(shard)), error);
    if (rows == NULL)
        return false;
    if (db_rows_count(rows) == 0) {
        outbox_fail(error, OUTBOX_ERROR_STALE, "the lease no longer exists");
        return false;
    }
    *row = lease_row(rows, 0);
    return true;
}

bool lease_read(Db *db, int64_t route_id, int64_t shard, LeaseRow *row, GError **error)
{
    return read_one(db, &READ, route_id, shard, row, error);
}

bool lease_lock(Db *db, int64_t route_id, int64_t shard, LeaseRow *row, GError **error)
{
    return read_one(db, &LOCK, route_id, shard, row, error);
}

bool lease_fence(Db *db, const Lease *lease, LeaseRow *row, GError **error)
{
    if (!lease_lock(db, lease->route_id, lease->shard, row, error))
        return false;
    return lease_equal(&row->lease, lease) || outbox_fail(error, OUTBOX_ERROR_STALE, "the lease has changed hands");
}

bool lease_advance(Db *db, const LeaseRow *expected, int64_t position, GError **error)
{
    const Lease *lease = &expected->lease;
    const DbArg *args =
        DB_ARGS(db_int(lease->route_id), db_int(lease->shard), db_int(lease->owner_id), db_int(lease->token),
                db_int(expected->position), db_int(expected->version), db_int(position));
    return db_change_exactly(db, &ADVANCE, args, 1, LEASE_CHANGED, error);
}

bool lease_clock(Db *db, int64_t *now_us, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &CLOCK, NULL, error);
    *now_us = rows != NULL ? db_rows_int(rows, 0, 0) : 0;
    return rows != NULL;
}

static GArray *read_many(Db *db, const DbQuery *query, const DbArg *args, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, query, args, error);
    if (rows == NULL)
        return NULL;
    GArray *leases = g_array_new(false, false, sizeof(LeaseRow));
    for (size_t i = 0; i < db_rows_count(rows); i++) {
        LeaseRow row = lease_row(rows, i);
        g_array_append_val(leases, row);
    }
    return leases;
}

GArray *lease_list(Db *db, GError **error)
{
    return read_many(db, &LIST, NULL, error);
}

GArray *lease_lock_free(Db *db, const char *condition, GError **error)
{
    return read_many(db, &LOCK_FREE, DB_ARGS(db_sql(condition)), error);
}

static int64_t change_owner(Db *db, const DbQuery *query, const Lease *lease, int64_t new_owner_id, GError **error)
{
    return db_change(db, query,
                     DB_ARGS(db_int(lease->route_id), db_int(lease->shard), db_int(lease->owner_id),
                             db_int(lease->token), db_int(new_owner_id)),
                     error);
}

bool lease_take(Db *db, Lease *lease, int64_t instance_id, GError **error)
{
    int64_t taken = change_owner(db, &TAKE, lease, instance_id, error);
    if (taken > 0) {
        lease->owner_id = instance_id;
        lease->token++;
    }
    return taken >= 0;
}

bool lease_release(Db *db, const Lease *lease, GError **error)
{
    return change_owner(db, &RELEASE, lease, 0, error) >= 0;
}

bool instance_renew(Db *db, const Instance *instance, GError **error)
{
    const DbArg *args = DB_ARGS(db_int(instance->id), db_text(instance->routes), db_int(instance->leaving),
                                db_int(LEASE_US), db_text(instance->name));
    int64_t renewed = db_change(db, &RENEW, args, error);
    if (renewed != 0)
        return renewed > 0;
    return instance_remove(db, instance->id, error) && db_change(db, &JOIN, args, error) >= 0;
}

bool instance_remove(Db *db, int64_t instance_id, GError **error)
{
    return db_change(db, &REMOVE, DB_ARGS(db_int(instance_id), db_int(HOUR)), error) >= 0;
}

static void instance_clear(void *instance)
{
    g_free(((Instance *)instance)->routes);
}

GArray *instance_list(Db *db, int64_t *now_us, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &LIVE, NULL, error);
    if (rows == NULL)
        return NULL;
    GArray *instances = g_array_new(false, false, sizeof(Instance));
    g_array_set_clear_func(instances, instance_clear);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Instance instance = {.id = db_rows_int(rows, row, 0),
                             .routes = g_strdup(db_rows_text(rows, row, 1)),
                             .leaving = db_rows_int(rows, row, 2) != 0};
        g_array_append_val(instances, instance);
        *now_us = db_rows_int(rows, row, 3);
    }
    return instances;
}
