#include "relay/shard_sync.h"

#include "core/error.h"
#include "relay/head.h"
#include "relay/joint_save.h"
#include "relay/keeper.h"

#define CHECKPOINT_US (80 * MILLISECOND)
#define SKIPPED_CHECKPOINT_US SECOND /* when the position only passed other routes' messages */
#define URGENT_US (2 * MILLISECOND)
#define URGENT_CHANGES 1000
#define OVERDUE_US SECOND
#define RETRY_US (200 * MILLISECOND)
#define DUE_ROWS 1000
#define DUE_MAX_BYTES (4 * MIB)

struct ShardSync {
    Job job;

    /* The job's. A checkpoint that failed stays here, and is tried again as it is. */
    Lease lease;
    bool pass_dead;
    ShardState loaded;
    Checkpoint checkpoint;
    DueRequest due_request; /* none if max_rows is 0 */
    bool due_is_wanted;     /* even if the checkpoint made nothing due */
    GArray *due;
    int64_t due_next_us;
    int64_t recorded_after; /* or NEVER */
    GArray *recorded;
    int64_t recorded_to;

    Shard *shard;
    bool running;
    int64_t rest_until_us;
    int64_t version;
    int64_t version_since_us;
    int64_t wakes;
    int64_t saved_position;
    uint64_t saved_requests;
    bool saved_throttled;
    int64_t changed_at_us; /* of the first change that no checkpoint has taken, or 0 */
    int64_t saving_since_us;
    int64_t next_due_us; /* on the database's clock */
};

static bool is_saving(const ShardSync *sync)
{
    return sync->saving_since_us != 0;
}

static void checkpoint_clear(Checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->changes, g_array_unref);
    g_clear_pointer(&checkpoint->emptied_keys, g_array_unref);
    g_clear_pointer(&checkpoint->throttled_by, g_free);
    checkpoint->made_due = checkpoint->written = false;
}

static bool run_load(Job *job, Db *db, GError **error)
{
    ShardSync *sync = (ShardSync *)job;
    return checkpoint_load(db, &sync->lease, sync->pass_dead, &sync->loaded, error);
}

static bool run_sync(Job *job, Db *db, GError **error)
{
    ShardSync *sync = (ShardSync *)job;
    if (sync->checkpoint.changes != NULL && !checkpoint_write(db, &sync->checkpoint, error))
        return false;
    if (sync->due_request.max_rows > 0 && (sync->due_is_wanted || sync->checkpoint.made_due) &&
        (sync->due = due_read(db, &sync->due_request, &sync->due_next_us, error)) == NULL)
        return false;
    if (sync->recorded_after == NEVER)
        return true;
    sync->recorded =
        checkpoint_recorded_after(db, sync->lease.route_id, sync->recorded_after, &sync->recorded_to, error);
    return sync->recorded != NULL;
}

static void adopt_load(ShardSync *sync)
{
    Shard *shard = sync->shard;
    ShardState *state = &sync->loaded;
    shard->window = window_new(g_steal_pointer(&state->held_keys), &shard->source->context->message_bytes);
    shard->shards = state->shards;
    shard->catalog_version = state->catalog_version;
    shard->cursor = state->position;
    shard->recorded_to = sync->saved_position = state->position.seq;
    sync->version = state->version;
    sync->version_since_us = context_now(shard->source->context);
    sync->saved_throttled = state->throttled_by != NULL;
    if (sync->saved_throttled)
        route_inherit_throttle(shard->route, state->throttled_by);
    if (state->catalog_version != shard->source->catalog->version)
        head_refresh(shard->source->head);
}

static void adopt_checkpoint(ShardSync *sync)
{
    Checkpoint *checkpoint = &sync->checkpoint;
    sync->version++;
    sync->version_since_us = context_now(sync->shard->source->context);
    sync->saving_since_us = 0;
    window_release_keys(sync->shard->window, checkpoint->emptied_keys);
    for (guint i = 0; sync->due == NULL && i < checkpoint->changes->len; i++) {
        const Change *change = &g_array_index(checkpoint->changes, Change, i);
        if (change->fate == FATE_PENDING && change->due_at_us != DUE_AFTER_ITS_KEY)
            sync->next_due_us = MIN(sync->next_due_us, change->due_at_us);
    }
    if (sync->due == NULL && checkpoint->made_due)
        sync->next_due_us = 0;
    checkpoint_clear(checkpoint);
}

static void adopt_results(ShardSync *sync)
{
    Shard *shard = sync->shard;
    if (sync->checkpoint.written)
        adopt_checkpoint(sync);
    if (sync->due != NULL) {
        size_t moving_keys = 0;
        for (guint i = 0; i < sync->due->len; i++) {
            DueMessage *due = &g_array_index(sync->due, DueMessage, i);
            moving_keys += due->holds && due->attempts.retry_count == 0 && !window_has_key(shard->window, due->message);
            window_admit_due(shard->window, due);
        }
        recovery_note_due(&shard->recovery, moving_keys, context_now(shard->source->context));
        sync->next_due_us = MIN(sync->next_due_us, sync->due_next_us);
    } else if (sync->due_is_wanted) {
        sync->next_due_us = 0;
    }
    if (sync->recorded != NULL) {
        g_array_unref(shard->recorded);
        shard->recorded = g_steal_pointer(&sync->recorded);
        shard->recorded_to = sync->recorded_to;
    }
}

static void done(Job *job, const GError *error)
{
    ShardSync *sync = (ShardSync *)job;
    Shard *shard = sync->shard;
    sync->running = false;
    sync->rest_until_us = context_now(job->source->context) + (error != NULL ? RETRY_US : 0);
    if (shard->dropped) {
        /* Nothing to adopt. */
    } else if (error != NULL && g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_STALE)) {
        /* The next heartbeat tells whether the lease is still ours, and if so starts the shard anew. */
        g_debug("route %s: reloading: %s", shard->route->name, error->message);
        keeper_review(job->source->keeper);
        shard_drop(shard);
    } else {
        if (error != NULL)
            source_complain(job->source, "saving or reading a route's progress", error);
        if (shard->window != NULL)
            adopt_results(sync);
        else if (error == NULL)
            adopt_load(sync);
        shard_wake(shard);
    }
    shard_state_clear(&sync->loaded);
    g_clear_pointer(&sync->due_request.loaded, g_array_unref);
    g_clear_pointer(&sync->due, g_array_unref);
    g_clear_pointer(&sync->recorded, g_array_unref);
    shard_unref(shard);
}

static void submit(ShardSync *sync, bool (*run)(Job *job, Db *db, GError **error))
{
    sync->job = (Job){run, done};
    sync->running = true;
    source_submit(shard_ref(sync->shard)->source, LANE_SHARDS, &sync->job);
}

static bool has_changed(const ShardSync *sync)
{
    const Shard *shard = sync->shard;
    return shard->window->noted->len > 0 || window_position(shard->window, shard->cursor.seq) > sync->saved_position ||
           throttle_is_on(&shard->route->throttle) != sync->saved_throttled;
}

static bool has_room_for_due(const Shard *shard)
{
    return shard_is_active(shard) && shard_allowance(shard, FROM_RETRY) > 0 &&
           g_hash_table_size(shard->window->stored) < DUE_ROWS + (size_t)shard->route->config->concurrency;
}

static bool needs_recorded(const Shard *shard)
{
    return shard->cursor.seq >= shard->recorded_to;
}

static void take_checkpoint(ShardSync *sync)
{
    Shard *shard = sync->shard;
    sync->saved_throttled = throttle_is_on(&shard->route->throttle);
    sync->saved_position = window_position(shard->window, shard->cursor.seq);
    sync->saved_requests = shard->requests - shard->in_flight;
    sync->saving_since_us = sync->changed_at_us;
    sync->changed_at_us = 0;
    sync->checkpoint = (Checkpoint){
        .lease = shard->lease,
        .version = sync->version,
        .cursor = shard->cursor,
        .position = sync->saved_position,
        .throttled_by = sync->saved_throttled ? g_strdup(shard->route->throttled_by) : NULL,
        .changes = window_take_changes(shard->window),
        .emptied_keys = g_array_new(false, false, sizeof(int64_t)),
    };
}

static void start_sync(ShardSync *sync)
{
    Shard *shard = sync->shard;
    if (!is_saving(sync) && sync->changed_at_us != 0)
        take_checkpoint(sync);
    sync->recorded_after = needs_recorded(shard) ? shard->cursor.seq : NEVER;
    sync->due_request = (DueRequest){
        .installation = shard->source->installation,
        .lease = shard->lease,
        .shards = shard->shards,
        .now_us = source_now(shard->source),
        .loaded = window_stored_seqs(shard->window),
        .max_rows = has_room_for_due(shard) ? DUE_ROWS : 0,
        .max_bytes = MIN(shard_allowance(shard, FROM_RETRY), DUE_MAX_BYTES),
    };
    sync->due_is_wanted = sync->due_request.max_rows > 0 && sync->next_due_us <= sync->due_request.now_us;
    /* The read will tell the next time; whatever becomes due meanwhile lowers it again. */
    if (sync->due_is_wanted)
        sync->next_due_us = NEVER;
    submit(sync, run_sync);
}

static int64_t checkpoint_delay(const ShardSync *sync)
{
    const Shard *shard = sync->shard;
    const Window *window = shard->window;
    /* With nothing else to send, it is the checkpoint that frees the window and brings on the next of a key. */
    bool idle =
        window_peek(window, FROM_LOG) == NULL && window_peek(window, FROM_RETRY) == NULL && shard->in_flight == 0;
    if (shard->leaving && shard->in_flight == 0)
        return 0;
    if (window->noted->len >= URGENT_CHANGES || (window->noted->len > 0 && idle))
        return URGENT_US;
    bool only_skipped = window->noted->len == 0 && shard->requests == sync->saved_requests;
    return only_skipped && !shard->source->context->drain ? SKIPPED_CHECKPOINT_US : CHECKPOINT_US;
}

bool shard_sync_may_share(const ShardSync *sync)
{
    const Shard *shard = sync->shard;
    if (sync->running || is_saving(sync) || sync->changed_at_us == 0 || shard->leaving)
        return false;
    return shard->window->noted->len == 0 && !sync->saved_throttled && !throttle_is_on(&shard->route->throttle) &&
           sync->changed_at_us + checkpoint_delay(sync) <= context_now(shard->source->context) + CHECKPOINT_US;
}

Checkpoint *shard_sync_lend(ShardSync *sync)
{
    take_checkpoint(sync);
    sync->running = true;
    return &sync->checkpoint;
}

void shard_sync_take_back(ShardSync *sync)
{
    sync->running = false;
    if (sync->shard->dropped)
        return;
    if (sync->checkpoint.written)
        adopt_checkpoint(sync);
    shard_wake(sync->shard);
}

static bool has_to_read(const ShardSync *sync)
{
    return needs_recorded(sync->shard) || sync->next_due_us <= source_now(sync->shard->source);
}

static int64_t next_job_at(ShardSync *sync, int64_t now_us)
{
    Shard *shard = sync->shard;
    if (shard->window == NULL)
        return shard->leaving ? NEVER : now_us;
    if (is_saving(sync) || (needs_recorded(shard) && !shard->leaving))
        return now_us;
    int64_t at_us = sync->changed_at_us != 0 ? sync->changed_at_us + checkpoint_delay(sync) : NEVER;
    if (sync->next_due_us != NEVER && has_room_for_due(shard))
        at_us = MIN(at_us, MAX(sync->next_due_us - shard->source->clock_offset_us, sync->rest_until_us + URGENT_US));
    return at_us;
}

bool shard_sync_advance(ShardSync *sync)
{
    Shard *shard = sync->shard;
    int64_t now_us = context_now(shard->source->context);
    if (shard->window != NULL) {
        if (sync->changed_at_us == 0 && has_changed(sync))
            sync->changed_at_us = now_us;
        if (shard->window->let_go_of_rows)
            sync->next_due_us = 0;
        shard->window->let_go_of_rows = false;
    }
    if (sync->running)
        return false;
    int64_t at_us = MAX(next_job_at(sync, now_us), sync->rest_until_us);
    if (at_us > now_us) {
        timer_set(&shard->timer, at_us);
        return !is_saving(sync) && sync->changed_at_us == 0;
    }
    if (shard->window == NULL) {
        sync->pass_dead = shard->route->config->on_dead == ON_DEAD_CONTINUE;
        submit(sync, run_load);
    } else if (has_to_read(sync) || !shard_sync_may_share(sync) || !joint_save_start(shard)) {
        start_sync(sync);
    }
    return false;
}

bool shard_sync_is_overdue(const ShardSync *sync)
{
    return is_saving(sync) && context_now(sync->shard->source->context) - sync->saving_since_us > OVERDUE_US;
}

bool shard_sync_observe(ShardSync *sync, const LeaseRow *row, int64_t submitted_at_us)
{
    if (row->wakes != sync->wakes) {
        sync->wakes = row->wakes;
        sync->next_due_us = 0;
        shard_wake(sync->shard);
    }
    return row->version >= sync->version || submitted_at_us <= sync->version_since_us;
}

ShardSync *shard_sync_new(Shard *shard)
{
    ShardSync *sync = g_new0(ShardSync, 1);
    sync->shard = shard;
    sync->lease = shard->lease;
    return sync;
}

void shard_sync_free(ShardSync *sync)
{
    checkpoint_clear(&sync->checkpoint);
    g_free(sync);
}
