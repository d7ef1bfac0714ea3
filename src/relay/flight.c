#include "relay/flight.h"

#include <string.h>

#define BATCH_MAX_BYTES MIB
#define RETRY_TURN 4 /* while both wait, every fourth request is for outbox_retry */

typedef struct {
    Delivery delivery;
    Shard *shard;
    size_t limit;
    size_t bytes;
    Item *items[]; /* then as many messages */
} Flight;

static int64_t expires_at(const Shard *shard, const Item *item)
{
    int64_t after_us = shard->route->config->expire_after_us;
    if (after_us == NEVER)
        return NEVER;
    return MAX(MAX(item->message->origin.created_at_us, item->message->deliver_at_us), item->replayed_at_us) + after_us;
}

static const char *why_dead(const Shard *shard, const Item *item)
{
    if (item->message->defect != NULL)
        return item->message->defect;
    return source_now(shard->source) >= expires_at(shard, item) ? "expired: older than the route's expire_after" : NULL;
}

static void bury(Shard *shard, Item *item)
{
    window_bury(shard->window, item, shard->route->config->on_dead == ON_DEAD_HOLD);
}

/* False if the item is not to be sent, and has been settled. */
static bool vet(Shard *shard, Item *item)
{
    const char *reason = why_dead(shard, item);
    if (item->message->erased) {
        window_finish(shard->window, item, FATE_DISCARDED);
    } else if (reason != NULL) {
        attempts_note(&item->attempts, source_now(shard->source), reason);
        bury(shard, item);
    } else {
        return true;
    }
    shard_wake(shard);
    return false;
}

/* Each retry halves the batch too, so that a message which makes requests hang ends up alone. */
static size_t batch_limit(const Flight *flight, const Item *item, size_t batch_size)
{
    size_t for_retries = batch_size >> MIN(item->attempts.retry_count, 31);
    return MAX(MIN(MIN(flight->limit, item->max_batch), for_retries), 1);
}

static bool fits(const Flight *flight, const Item *item, size_t batch_size)
{
    size_t count = flight->delivery.count;
    return item != NULL && (count == 0 || (count < batch_limit(flight, item, batch_size) &&
                                           flight->bytes + item->message->payload.length <= BATCH_MAX_BYTES));
}

static void board(Flight *flight, Item *item, size_t batch_size)
{
    flight->limit = batch_limit(flight, item, batch_size);
    flight->bytes += item->message->payload.length;
    flight->items[flight->delivery.count] = item;
    flight->delivery.messages[flight->delivery.count++] = item->message;
    if (item->from_log)
        flight->shard->highest_sent = MAX(flight->shard->highest_sent, item->message->seq);
}

/* While throttled, fresh messages go first: the retries may be the bad ones, and have fewer attempts left. */
static Origin choose_origin(const Shard *shard)
{
    bool retry_turn = shard->requests % RETRY_TURN == 0 && !throttle_is_on(&shard->route->throttle);
    if (window_peek(shard->window, FROM_RETRY) != NULL && (retry_turn || window_peek(shard->window, FROM_LOG) == NULL))
        return FROM_RETRY;
    return FROM_LOG;
}

static bool may_follow(const Flight *flight, const Item *item, size_t batch_size)
{
    const Shard *shard = flight->shard;
    const Item *next = item->next_of_key;
    return fits(flight, next, batch_size) && !next->message->erased && why_dead(shard, next) == NULL &&
           (shard->route->config->batch_kind != BATCH_OF_ONE_KEY_AND_TOPIC ||
            strcmp(item->message->topic, next->message->topic) == 0);
}

/* Thousands of these are in flight, so none has more room than its key can fill. */
static size_t run_length(const Item *item, size_t most)
{
    size_t length = 1;
    while (length < most && (item = item->next_of_key) != NULL)
        length++;
    return length;
}

size_t flight_launch(Shard *shard, size_t batch_size)
{
    Origin origin = choose_origin(shard);
    bool mixes_keys = shard->route->config->batch_kind == BATCH_OF_ANY;
    size_t room = mixes_keys ? batch_size : run_length(window_peek(shard->window, origin), batch_size);
    Flight *flight = g_malloc(sizeof(Flight) + 2 * room * sizeof(void *));
    *flight = (Flight){.delivery.messages = (Message **)(flight->items + room), .shard = shard, .limit = room};
    do {
        Item *item = window_take(shard->window, origin);
        if (!vet(shard, item))
            continue;
        for (board(flight, item, batch_size); may_follow(flight, item, batch_size); board(flight, item, batch_size))
            item = window_take_follower(item);
    } while (mixes_keys && fits(flight, window_peek(shard->window, origin), batch_size));
    size_t count = flight->delivery.count;
    if (count == 0) {
        g_free(flight);
        return 0;
    }
    const StoredRoute *stored = catalog_route(shard->source->catalog, shard->lease.route_id);
    flight->delivery.first_name = stored->first_name;
    flight->delivery.repeats_to = stored->repeats_to;
    Route *route = shard_ref(shard)->route;
    if (shard->in_flight++ == 0)
        recovery_note_activity(&shard->recovery, context_now(route->context));
    shard->requests++;
    route->in_flight++;
    route->context->host.send(route->context->host.data, route->sink, &flight->delivery);
    return count;
}

static void charge(Shard *shard, Item *item, const Delivery *delivery)
{
    const RelayHost *host = &shard->source->context->host;
    int64_t now_us = source_now(shard->source);
    item->attempts.total++;
    attempts_note(&item->attempts, now_us, delivery->error);
    RetryVerdict verdict = retry_decide(&shard->route->config->retry, item->attempts.retry_count,
                                        delivery->retry_after_us, host->random(host->data));
    if (verdict.dead || delivery->permanent) {
        bury(shard, item);
        return;
    }
    item->attempts.retry_count++;
    window_postpone(shard->window, item, MIN(now_us + verdict.delay_us, expires_at(shard, item)));
}

/* Nobody is charged for a rejected batch until it is known whose fault it was. */
static bool must_be_split(const Delivery *delivery)
{
    return delivery->outcome == OUTCOME_REJECTED && delivery->count > 1 && !delivery->blames_first;
}

static void settle(Flight *flight)
{
    Shard *shard = flight->shard;
    size_t count = flight->delivery.count;
    int64_t now_us = context_now(shard->source->context);
    recovery_note_activity(&shard->recovery, now_us);
    if (flight->delivery.outcome == OUTCOME_ACKNOWLEDGED) {
        for (size_t i = 0; i < count; i++) {
            if (!flight->items[i]->from_log && flight->items[i]->ordered)
                recovery_note_left_queue(&shard->recovery, now_us);
            flight->items[i]->attempts.total++;
            window_finish(shard->window, flight->items[i], FATE_DELIVERED);
        }
        return;
    }
    bool split = must_be_split(&flight->delivery);
    size_t leaders = 0;
    for (size_t i = 0; i < count; i++) {
        Item *item = flight->items[i];
        if (split)
            item->max_batch = (count + 1) / 2;
        if (item_leads(item))
            flight->items[leaders++] = item;
    }
    for (size_t i = 0; i < leaders; i++) {
        if (split)
            window_put_back(shard->window, flight->items[i]);
        else
            charge(shard, flight->items[i], &flight->delivery);
    }
}

void flight_land(Delivery *delivery)
{
    Flight *flight = (Flight *)delivery;
    Shard *shard = flight->shard;
    Route *route = shard->route;
    shard->in_flight--;
    route->in_flight--;
    if (!shard->dropped) {
        /* Thousands of runs may be too large at once, while the destination would take each of their messages. */
        if (route->config->batch_kind == BATCH_OF_ANY || !must_be_split(delivery))
            route_record(route, delivery);
        settle(flight);
        shard_wake(shard);
    } else {
        route_wake(route);
        timer_set_in(&route->context->review, 0);
    }
    shard_unref(shard);
    g_free(delivery->error);
    g_free(flight);
}
