#include "store/positions.h"

#include <inttypes.h>

#include "store/numbers.h"

#define IS_LEASE "route_id = %" PRId64 " AND shard = %" PRId64

static const DbQuery SAVE = {"UPDATE outbox_lease SET position_seq = CASE $2 END, version = version + 1 WHERE $1",
                             .may_defer = true};

static void add_lease(GString *condition, const Lease *lease)
{
    g_string_append_printf(condition, "%s" IS_LEASE, condition->len > 0 ? " OR " : "", lease->route_id, lease->shard);
}

static bool follows_its_row(const Checkpoint *checkpoint, const GArray *locked)
{
    for (guint i = 0; i < locked->len; i++) {
        const LeaseRow *row = &g_array_index(locked, LeaseRow, i);
        if (lease_equal(&row->lease, &checkpoint->lease))
            return row->version == checkpoint->version;
    }
    return false;
}

static bool has_its_cursor(const Checkpoint *checkpoint, const GArray *anchors)
{
    for (guint i = 0; i < anchors->len; i++) {
        if (log_anchor_equal(g_array_index(anchors, LogAnchor, i), checkpoint->cursor))
            return true;
    }
    return false;
}

static bool write_all(Db *db, void *data, GError **error)
{
    const GPtrArray *checkpoints = data;
    g_autoptr(GString) leases = g_string_new(NULL);
    g_autoptr(GArray) cursors = numbers_new();
    for (guint i = 0; i < checkpoints->len; i++) {
        const Checkpoint *checkpoint = checkpoints->pdata[i];
        add_lease(leases, &checkpoint->lease);
        if (!numbers_contain(cursors, checkpoint->cursor.seq)) {
            numbers_add(cursors, checkpoint->cursor.seq);
            numbers_sort(cursors);
        }
    }
    g_autoptr(GArray) locked = lease_lock_free(db, leases->str, error);
    g_autoptr(GArray) anchors = locked != NULL ? log_anchors_read(db, cursors, error) : NULL;
    if (anchors == NULL)
        return false;

    g_autoptr(GString) positions = g_string_new(NULL);
    g_string_truncate(leases, 0);
    for (guint i = 0; i < checkpoints->len; i++) {
        Checkpoint *checkpoint = checkpoints->pdata[i];
        const Lease *lease = &checkpoint->lease;
        checkpoint->tried = follows_its_row(checkpoint, locked) && has_its_cursor(checkpoint, anchors);
        if (checkpoint->tried) {
            add_lease(leases, lease);
            g_string_append_printf(positions, " WHEN " IS_LEASE " THEN %" PRId64, lease->route_id, lease->shard,
                                   checkpoint->position);
        }
    }
    return leases->len == 0 || db_change(db, &SAVE, DB_ARGS(db_sql(leases->str), db_sql(positions->str)), error) >= 0;
}

bool positions_write(Db *db, GPtrArray *checkpoints, GError **error)
{
    bool committed = db_transact_once(db, write_all, checkpoints, error);
    for (guint i = 0; i < checkpoints->len; i++) {
        Checkpoint *checkpoint = checkpoints->pdata[i];
        checkpoint->written = committed && checkpoint->tried;
    }
    return committed;
}
