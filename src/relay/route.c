#include "relay/route.h"

#include <string.h>

#include "core/text.h"
#include "relay/flight.h"
#include "relay/shard.h"

#define COMPLAINT_GAP_US (30 * SECOND)
#define ERROR_LOGGED_BYTES 100

static double share_of_shards(const Route *route, int64_t shards)
{
    return (double)shards / (double)MAX(route->total_shards, MAX(shards, 1));
}

static double share_of(const Route *route)
{
    int64_t staying = 0;
    for (guint i = 0; i < route->shards->len; i++)
        staying += !((const Shard *)route->shards->pdata[i])->leaving;
    return share_of_shards(route, staying);
}

static size_t slots(const Route *route, double share)
{
    /* The small addition keeps 1/3 of 3 from rounding down to 0. */
    return share > 0 ? MAX((size_t)((double)route->config->concurrency * share + 1e-6), 1) : 0;
}

static bool has_free_slot(const Route *route, double share)
{
    return route->in_flight < slots(route, share);
}

bool route_can_spare_shard(const Route *route)
{
    return route->in_flight <= slots(route, share_of_shards(route, route->shards->len - 1));
}

bool route_is_hungry(const Route *route)
{
    double share = share_of(route);
    return has_free_slot(route, share) && throttle_allows_at(&route->throttle, share) <= context_now(route->context);
}

size_t route_batch_size(const Route *route)
{
    return (size_t)route->config->batch;
}

static Shard *next_with_work(Route *route)
{
    for (guint tried = 0; tried < route->shards->len; tried++) {
        Shard *shard = route->shards->pdata[route->turn++ % route->shards->len];
        if (shard_may_send(shard) &&
            (window_peek(shard->window, FROM_LOG) != NULL || window_peek(shard->window, FROM_RETRY) != NULL))
            return shard;
    }
    return NULL;
}

static void pump(void *data)
{
    Route *route = data;
    double share = share_of(route);
    double rate = (double)route->config->rate_limit * share;
    /* A batch holds at most a second's worth of the rate. */
    size_t batch_size = rate > 0 ? CLAMP((size_t)rate, 1, route_batch_size(route)) : route_batch_size(route);
    int64_t now_us = context_now(route->context);
    for (Shard *shard = NULL; has_free_slot(route, share) && (shard = next_with_work(route)) != NULL;) {
        int64_t allowed_at_us = throttle_allows_at(&route->throttle, share);
        if (allowed_at_us > now_us) {
            route->turn--;
            timer_set(&route->timer, allowed_at_us);
            return;
        }
        size_t sent = flight_launch(shard, batch_size);
        if (sent > 0)
            throttle_spend(&route->throttle, sent, rate, now_us);
    }
}

void route_wake(Route *route)
{
    timer_set_in(&route->timer, 0);
}

static void complain(Route *route)
{
    int64_t now_us = context_now(route->context);
    if (route->complained_at_us != 0 && now_us - route->complained_at_us < COMPLAINT_GAP_US)
        return;
    route->complained_at_us = now_us;
    g_warning("route %s: a delivery failed: %s", route->name, route->throttled_by);
}

void route_record(Route *route, const Delivery *delivery)
{
    bool was_throttled = throttle_is_on(&route->throttle);
    if (delivery->outcome == OUTCOME_ACKNOWLEDGED) {
        throttle_succeeded(&route->throttle);
    } else {
        /* Only the cause is logged: the detail may quote an answer, and that may quote the payload. */
        g_free(route->throttled_by);
        route->throttled_by = text_clean(delivery->error, strcspn(delivery->error, ":"), ERROR_LOGGED_BYTES);
        throttle_failed(&route->throttle, delivery->outcome == OUTCOME_UNAVAILABLE, context_now(route->context));
        complain(route);
    }
    if (was_throttled == throttle_is_on(&route->throttle))
        return;
    if (was_throttled)
        g_message("route %s: delivering again", route->name);
    else
        g_warning("route %s: throttled until a delivery succeeds: %s", route->name, route->throttled_by);
    for (guint i = 0; i < route->shards->len; i++)
        shard_wake(route->shards->pdata[i]);
}

void route_inherit_throttle(Route *route, const char *cause)
{
    if (throttle_is_on(&route->throttle) || !route->throttle.enabled || route->in_flight > 0)
        return;
    g_free(route->throttled_by);
    route->throttled_by = g_strdup(cause);
    throttle_inherit(&route->throttle, context_now(route->context));
}

void route_add_shard(Route *route, Shard *shard)
{
    g_ptr_array_add(route->shards, shard);
}

void route_remove_shard(Route *route, Shard *shard)
{
    g_ptr_array_remove(route->shards, shard);
    if (route->shards->len > 0)
        return;
    /* By the time a shard comes back, its lease row knows better. */
    throttle_succeeded(&route->throttle);
    if (!route->configured)
        timer_set_in(&route->context->review, 0);
}

Route *route_new(Context *context, const char *name)
{
    Route *route = g_new(Route, 1);
    *route = (Route){
        .context = context,
        .name = g_strdup(name),
        .shards = g_ptr_array_new(),
        .timer = context_timer(context, pump, route),
    };
    return route;
}

static void release_config(Route *route)
{
    if (route->sink != NULL)
        route->context->host.close_sink(route->context->host.data, route->sink);
    g_clear_pointer(&route->whole_config, config_unref);
}

void route_configure(Route *route, Config *whole_config, const RouteConfig *config, Sink *sink)
{
    /* Dead letters let go of their keys when a shard is loaded. */
    bool now_passes_dead = route->config != NULL && route->config->on_dead != config->on_dead;
    for (guint i = 0; now_passes_dead && i < route->shards->len; i++)
        shard_leave(route->shards->pdata[i]);
    config_ref(whole_config);
    release_config(route);
    route->whole_config = whole_config;
    route->config = config;
    route->sink = sink;
    route->configured = true;
    route->throttle.enabled = config->throttle;
    route_wake(route);
}

void route_free(Route *route)
{
    timer_cancel(&route->timer);
    release_config(route);
    g_ptr_array_unref(route->shards);
    g_free(route->throttled_by);
    g_free(route->name);
    g_free(route);
}
