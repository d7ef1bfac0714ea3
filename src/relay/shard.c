#include "relay/shard.h"

#include <string.h>

#include "relay/batch_size.h"
#include "relay/keeper.h"
#include "relay/log_cache.h"
#include "relay/shard_sync.h"
#include "store/columns.h"
#include "store/queues.h"

/* Any window may grow while all together have less than this; each is also sure of its share of the reserve. */
#define MESSAGE_BUDGET_BYTES (MESSAGE_MAX_BYTES + MIB) /* so the largest message is never alone */
#define RESERVE_BYTES (4 * MIB)
#define WINDOW_MIN_ITEMS (2 * READ_MAX_ROWS)
#define THROTTLED_READY_ITEMS 64
#define FEW_KEYS 32
#define SLOTS_RECHECK_US (10 * MILLISECOND)
#define SAMPLE_US (SECOND / SHARD_REACH_SAMPLES)

static const StoredRoute *stored_route(const Shard *shard)
{
    const Catalog *catalog = shard->source->catalog;
    return catalog->version >= shard->catalog_version ? catalog_route(catalog, shard->lease.route_id) : NULL;
}

bool shard_is_active(const Shard *shard)
{
    const StoredRoute *stored = stored_route(shard);
    return shard->window != NULL && !shard->leaving && stored != NULL && !stored->paused;
}

bool shard_may_send(const Shard *shard)
{
    /* A reload can give a route a sql sink before the database has given it a first name. */
    return shard_is_active(shard) && (shard->route->config->sql == NULL || stored_route(shard)->first_name != NULL) &&
           context_now(shard->source->context) < shard->source->leases_end_us && !shard_sync_is_overdue(shard->sync);
}

size_t shard_allowance(const Shard *shard, Origin origin)
{
    const Context *context = shard->source->context;
    size_t share = RESERVE_BYTES / (ORIGINS * context->shard_count);
    size_t of_share = share - MIN(share, shard->window->bytes[origin]);
    size_t of_budget = MESSAGE_BUDGET_BYTES - MIN(MESSAGE_BUDGET_BYTES, context->message_bytes);
    return MAX(of_share, of_budget);
}

static size_t room_in_items(const Shard *shard)
{
    const Window *window = shard->window;
    const Route *route = shard->route;
    /* The backlog of a throttled route waits in the log, where it costs nothing. */
    if (throttle_is_on(&route->throttle) && window->ready[FROM_LOG]->len >= THROTTLED_READY_ITEMS)
        return 0;
    size_t per_request = route->config->batch_kind == BATCH_OF_ANY ? route_batch_size(route) : 1;
    size_t limit = MAX(WINDOW_MIN_ITEMS, 2 * (size_t)route->config->concurrency * per_request);
    return limit - MIN(limit, (size_t)window->uncovered.length + window->noted->len);
}

static bool is_catching_up(const Shard *shard)
{
    return recovery_holds_log(&shard->recovery, context_now(shard->source->context));
}

static bool has_room(const Shard *shard)
{
    return room_in_items(shard) > 0 && shard_allowance(shard, FROM_LOG) > 0 && !is_catching_up(shard);
}

static int64_t readable_to(const Shard *shard)
{
    return MIN(shard->source->head_seq, shard->recorded_to);
}

static bool is_in_shard(const Shard *shard, const Message *message)
{
    return message->key_hash % shard->shards == shard->lease.shard;
}

/* With many routes, each passes over most entries. It then need not even look at them. */
static void admit_from(Shard *shard, const LogBatch *batch)
{
    const StoredRoute *stored = stored_route(shard);
    int64_t now_us = source_now(shard->source);
    int64_t end = MIN(readable_to(shard) - batch->before.seq, (int64_t)batch->messages->len);
    g_autofree const Filter **refused_by = g_new0(const Filter *, batch->messages->len); /* by first_of_topic */
    int64_t i = shard->cursor.seq - batch->before.seq;
    for (bool room = true; i < end && room; i++) {
        const Filter *filter = stored_route_filter(stored, batch->before.seq + 1 + i);
        if (filter == NULL || refused_by[batch->first_of_topic[i]] == filter)
            continue;
        Message *message = batch->messages->pdata[i];
        if (!stored_route_takes(stored, message->seq, message->topic)) {
            refused_by[batch->first_of_topic[i]] = filter;
        } else if (is_in_shard(shard, message) && !numbers_contain(shard->recorded, message->seq)) {
            bool delayed = message->deliver_at_us > MAX(now_us, message->logged_at_us);
            if (!window_admit(shard->window, message, delayed) && !delayed)
                recovery_note_joined_queue(&shard->recovery);
            room = has_room(shard);
        }
    }
    shard->cursor = log_anchor_of(batch->messages->pdata[i - 1]);
}

/* False if the log is not the one that the cursor was in. */
static bool feed(Shard *shard)
{
    LogCache *log = shard->source->log;
    while (shard_is_active(shard) && shard->cursor.seq < readable_to(shard) && has_room(shard)) {
        const LogBatch *batch = log_cache_find(log, shard->cursor.seq);
        if (batch == NULL) {
            /* Waiting until a good part of the window is free makes for few, full reads. */
            size_t allowance = shard_allowance(shard, FROM_LOG);
            size_t most_bytes = batch_share(READ_MAX_BYTES, shard->source->context->config);
            bool roomy =
                room_in_items(shard) >= READ_MAX_ROWS && allowance >= MIN(shard->window->bytes[FROM_LOG], most_bytes);
            if (roomy || window_peek(shard->window, FROM_LOG) == NULL)
                log_cache_read(log, shard->cursor.seq, CLAMP(allowance, READ_MIN_BYTES, most_bytes));
            break;
        }
        int64_t read = shard->cursor.seq - batch->before.seq;
        if (!log_anchor_equal(shard->cursor,
                              read == 0 ? batch->before : log_anchor_of(batch->messages->pdata[read - 1])))
            return false;
        admit_from(shard, batch);
    }
    return true;
}

/* Senders are idle and the log has more, but the window is full of messages that wait for their keys. */
static bool is_starved(const Shard *shard)
{
    return shard_may_send(shard) && shard->cursor.seq < shard->source->head_seq && !has_room(shard) &&
           window_peek(shard->window, FROM_LOG) == NULL && route_is_hungry(shard->route);
}

static bool awaits_destination(const Shard *shard)
{
    return recovery_awaits_destination(&shard->recovery, shard->in_flight, context_now(shard->source->context));
}

/* Many keys that hang look like a silent destination. So it reads ahead, keeping nothing, for any other key (G6). */
static void search_for_other_key(Shard *shard)
{
    Recovery *recovery = &shard->recovery;
    const StoredRoute *stored = stored_route(shard);
    recovery->searched_to = MAX(recovery->searched_to, shard->cursor.seq);
    while (recovery->searched_to < shard->source->head_seq && !recovery->other_key_waits) {
        const LogBatch *batch = log_cache_find(shard->source->log, recovery->searched_to);
        if (batch == NULL) {
            log_cache_read(shard->source->log, recovery->searched_to,
                           batch_share(READ_MAX_BYTES, shard->source->context->config));
            return;
        }
        for (int64_t i = recovery->searched_to - batch->before.seq; i < batch->messages->len; i++) {
            const Message *message = batch->messages->pdata[i];
            recovery->searched_to = message->seq;
            recovery->other_key_waits |= is_in_shard(shard, message) &&
                                         stored_route_takes(stored, message->seq, message->topic) &&
                                         !window_has_key(shard->window, message) &&
                                         !key_set_contains(shard->window->held_keys, message->key_hash);
        }
    }
}

/*
 * Whatever sending passed a second ago gets a row, so the position moves on and a crash repeats little. That takes care
 * of every key that hangs, or lags behind the rest. A few keys that fill the window have no rest to lag behind, and get
 * rows too, or they would hold back the keys after them (G6). Many keys that move together are just a backlog.
 *
 * Time spent waiting for a silent destination does not count: nothing is delivered in it for a crash to repeat.
 */
static void sample_reach(void *data)
{
    Shard *shard = data;
    shard_wake(shard);
    if (awaits_destination(shard))
        return;
    bool starved = is_starved(shard) && g_hash_table_size(shard->window->queues) <= FEW_KEYS;
    window_spill(shard->window, shard->reach[0], source_now(shard->source));
    memmove(shard->reach, shard->reach + 1, sizeof shard->reach - sizeof *shard->reach);
    shard->reach[SHARD_REACH_SAMPLES - 1] = starved ? shard->cursor.seq : shard->highest_sent;
}

static void review(void *data)
{
    Shard *shard = data;
    if (shard->window != NULL) {
        if (!feed(shard)) {
            shard_reload(shard);
            return;
        }
        if (awaits_destination(shard) && is_starved(shard))
            search_for_other_key(shard);
        if (shard->leaving && shard->in_flight == 0)
            window_spill(shard->window, shard->highest_sent, source_now(shard->source));
        if (!g_queue_is_empty(&shard->window->uncovered) || is_catching_up(shard))
            timer_set_in(&shard->sampler, SAMPLE_US);
        route_wake(shard->route);
    }
    bool saved = shard_sync_advance(shard->sync);
    if (!shard->leaving || shard->in_flight > 0 || !saved)
        return;
    if (route_can_spare_shard(shard->route)) {
        keeper_release(shard->source->keeper, &shard->lease);
        shard_drop(shard);
    } else {
        timer_set_in(&shard->timer, SLOTS_RECHECK_US);
    }
}

void shard_wake(Shard *shard)
{
    timer_set_in(&shard->timer, 0);
}

void shard_observe(Shard *shard, const LeaseRow *row, int64_t submitted_at_us)
{
    if (!shard_sync_observe(shard->sync, row, submitted_at_us))
        shard_reload(shard);
}

void shard_start(Source *source, Route *route, const Lease *lease)
{
    Shard *shard = g_rc_box_new(Shard);
    *shard = (Shard){
        .source = source,
        .route = route,
        .lease = *lease,
        .timer = context_timer(source->context, review, shard),
        .sampler = context_timer(source->context, sample_reach, shard),
        .recorded = numbers_new(),
    };
    shard->sync = shard_sync_new(shard);
    g_ptr_array_add(source->shards, shard);
    source->context->shard_count++;
    route_add_shard(route, shard);
    /* The lease may have changed hands because a command changed the log. */
    log_cache_flush(source->log);
    shard_wake(shard);
}

void shard_leave(Shard *shard)
{
    shard->leaving = true;
    shard_wake(shard);
}

void shard_drop(Shard *shard)
{
    shard->dropped = true;
    timer_cancel(&shard->timer);
    timer_cancel(&shard->sampler);
    g_ptr_array_remove(shard->source->shards, shard);
    shard->source->context->shard_count--;
    route_remove_shard(shard->route, shard);
    shard_unref(shard);
}

void shard_reload(Shard *shard)
{
    if (shard->leaving)
        keeper_release(shard->source->keeper, &shard->lease);
    else
        shard_start(shard->source, shard->route, &shard->lease);
    shard_drop(shard);
}

Shard *shard_ref(Shard *shard)
{
    return g_rc_box_acquire(shard);
}

static void shard_clear(void *data)
{
    Shard *shard = data;
    shard_sync_free(shard->sync);
    g_clear_pointer(&shard->window, window_free);
    g_array_unref(shard->recorded);
}

void shard_unref(Shard *shard)
{
    g_rc_box_release_full(shard, shard_clear);
}
