#include "relay/joint_save.h"

#include "relay/shard_sync.h"
#include "store/positions.h"

#define MAX_SHARDS 128 /* the statements' cost grows with its square */

typedef struct {
    Job job;
    GPtrArray *shards;
    GPtrArray *checkpoints;
} JointSave;

static bool run(Job *job, Db *db, GError **error)
{
    return positions_write(db, ((JointSave *)job)->checkpoints, error);
}

/* After a failure each tries alone, and reports its own. */
static void done(Job *job, G_GNUC_UNUSED const GError *error)
{
    g_autofree JointSave *save = (JointSave *)job;
    for (guint i = 0; i < save->shards->len; i++) {
        Shard *shard = save->shards->pdata[i];
        shard_sync_take_back(shard->sync);
        shard_unref(shard);
    }
    g_ptr_array_unref(save->shards);
    g_ptr_array_unref(save->checkpoints);
}

bool joint_save_start(Shard *first)
{
    Source *source = first->source;
    g_autoptr(GPtrArray) shards = g_ptr_array_new();
    g_ptr_array_add(shards, first);
    for (guint i = 0; i < source->shards->len && shards->len < MAX_SHARDS; i++) {
        Shard *shard = source->shards->pdata[i];
        if (shard != first && shard_sync_may_share(shard->sync))
            g_ptr_array_add(shards, shard);
    }
    if (shards->len == 1)
        return false;
    JointSave *save = g_new(JointSave, 1);
    *save = (JointSave){{run, done}, g_steal_pointer(&shards), g_ptr_array_new()};
    for (guint i = 0; i < save->shards->len; i++)
        g_ptr_array_add(save->checkpoints, shard_sync_lend(shard_ref(save->shards->pdata[i])->sync));
    source_submit(source, LANE_SHARDS, &save->job);
    return true;
}
