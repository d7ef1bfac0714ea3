#include "store/checkpoint.h"

#include "core/error.h"
#include "store/changes.h"
#include "store/columns.h"
#include "store/queues.h"

#define PASS_DEAD_ROWS 1000
#define RECORDED_ROWS 10000

/* One snapshot, since a command changes the position, the shards and the filters together. */
static const DbQuery LOAD = {
    "SELECT l.position_seq, l.version, l.throttled_by, (SELECT shards FROM outbox_route WHERE route_id = $1),"
    " (SELECT version FROM outbox_lease WHERE route_id = -1 AND shard = 0)"
    " FROM outbox_lease l WHERE l.route_id = $1 AND l.shard = $2 AND l.owner_id = $3 AND l.token = $4"};
static const DbQuery SAVE = {"UPDATE outbox_lease SET position_seq = $3, throttled_by = $4, version = version + 1"
                             " WHERE route_id = $1 AND shard = $2",
                             .recurs = true, .may_defer = true};

#define FIRST_SEQS " ORDER BY seq LIMIT " G_STRINGIFY(RECORDED_ROWS)
#define SEQS_IN(table) "SELECT seq FROM (SELECT seq FROM " table " WHERE route_id = $1 AND seq > $2" FIRST_SEQS ") t"
static const DbQuery RECORDED = {
    SEQS_IN("outbox_retry") " UNION ALL " SEQS_IN("outbox_dead") " UNION ALL " SEQS_IN("outbox_history") FIRST_SEQS};

void shard_state_clear(ShardState *state)
{
    g_clear_pointer(&state->throttled_by, g_free);
    g_clear_pointer(&state->held_keys, g_hash_table_unref);
}

typedef struct {
    const Lease *lease;
    int64_t shards;
    int64_t passed;
} Passing;

static bool pass_some_dead(Db *db, void *data, GError **error)
{
    Passing *passing = data;
    const Lease *lease = passing->lease;
    LeaseRow row;
    if (!lease_fence(db, lease, &row, error))
        return false;
    passing->passed = queues_pass_dead(db, lease->route_id, lease->shard, passing->shards, PASS_DEAD_ROWS, error);
    return passing->passed >= 0;
}

bool checkpoint_load(Db *db, const Lease *lease, bool pass_dead, ShardState *state, GError **error)
{
    g_autoptr(DbRows) rows = db_run(
        db, &LOAD,
        DB_ARGS(db_int(lease->route_id), db_int(lease->shard), db_int(lease->owner_id), db_int(lease->token)), error);
    if (rows == NULL)
        return false;
    if (db_rows_count(rows) == 0)
        return outbox_fail(error, OUTBOX_ERROR_STALE, "the lease has changed hands");
    *state = (ShardState){
        .version = db_rows_int(rows, 0, 1),
        .throttled_by = g_strdup(db_rows_text(rows, 0, 2)),
        .shards = db_rows_int(rows, 0, 3),
        .catalog_version = db_rows_int(rows, 0, 4),
    };
    for (Passing passing = {lease, state->shards, PASS_DEAD_ROWS}; pass_dead && passing.passed == PASS_DEAD_ROWS;) {
        if (!db_transact(db, pass_some_dead, &passing, error))
            return false;
    }
    if (!log_anchor_read(db, db_rows_int(rows, 0, 0), &state->position, error))
        return false;
    state->held_keys = queues_load_keys(db, lease->route_id, lease->shard, state->shards, error);
    return state->held_keys != NULL;
}

static bool write_new(Db *db, const Checkpoint *checkpoint, GError **error)
{
    const Lease *lease = &checkpoint->lease;
    LogAnchor cursor;
    if (!log_anchor_read(db, checkpoint->cursor.seq, &cursor, error))
        return false;
    if (!log_anchor_equal(cursor, checkpoint->cursor))
        return outbox_fail(error, OUTBOX_ERROR_STALE, "the log is no longer the one that was read");
    return changes_write(db, lease->route_id, checkpoint->changes, error) &&
           db_change(db, &SAVE,
                     DB_ARGS(db_int(lease->route_id), db_int(lease->shard), db_int(checkpoint->position),
                             db_text(checkpoint->throttled_by)),
                     error) >= 0;
}

static bool advance_queues(Db *db, Checkpoint *checkpoint, GError **error)
{
    g_autoptr(GArray) keys = numbers_new();
    for (guint i = 0; i < checkpoint->changes->len; i++) {
        const Change *change = &g_array_index(checkpoint->changes, Change, i);
        if (change->ordered)
            numbers_add(keys, change->key_hash);
    }
    g_array_set_size(checkpoint->emptied_keys, 0);
    int64_t made_due = queues_advance(db, checkpoint->lease.route_id, keys, checkpoint->emptied_keys, error);
    checkpoint->made_due |= made_due > 0;
    return made_due >= 0;
}

static bool write_fenced(Db *db, void *data, GError **error)
{
    Checkpoint *checkpoint = data;
    LeaseRow row;
    if (!lease_fence(db, &checkpoint->lease, &row, error))
        return false;
    if (row.version == checkpoint->version)
        return write_new(db, checkpoint, error) && advance_queues(db, checkpoint, error);
    if (checkpoint->tried && row.version == checkpoint->version + 1 && row.position == checkpoint->position)
        return advance_queues(db, checkpoint, error);
    return outbox_fail(error, OUTBOX_ERROR_STALE, "the position is no longer the one that was saved");
}

bool checkpoint_write(Db *db, Checkpoint *checkpoint, GError **error)
{
    checkpoint->written = db_transact(db, write_fenced, checkpoint, error);
    checkpoint->tried = true;
    return checkpoint->written;
}

GArray *checkpoint_recorded_after(Db *db, int64_t route_id, int64_t after_seq, int64_t *complete_to, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &RECORDED, DB_ARGS(db_int(route_id), db_int(after_seq)), error);
    if (rows == NULL)
        return NULL;
    *complete_to = db_rows_count(rows) == RECORDED_ROWS ? db_rows_int(rows, RECORDED_ROWS - 1, 0) : NEVER;
    return numbers_of_column(rows, 0);
}
