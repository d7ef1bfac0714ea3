#include "metrics/meter.h"

#include <stdatomic.h>

#define MS MILLISECOND
const int64_t ATTEMPT_BOUNDS_US[HISTOGRAM_BOUNDS] = {MS,        2500,       5 * MS,      10 * MS,    25 * MS,
                                                     50 * MS,   100 * MS,   250 * MS,    500 * MS,   SECOND,
                                                     2500 * MS, 5 * SECOND, 10 * SECOND, 30 * SECOND};
const int64_t LATENCY_BOUNDS_US[HISTOGRAM_BOUNDS] = {5 * MS,     10 * MS,     25 * MS,    50 * MS,     100 * MS,
                                                     250 * MS,   SECOND,      5 * SECOND, 15 * SECOND, MINUTE,
                                                     5 * MINUTE, 30 * MINUTE, 2 * HOUR,   DAY};

struct Meter {
    GMutex lock;
    GHashTable *routes; /* RouteMeter by name, under the lock */
    GHashTable *sinks;  /* RouteMeter by Sink */
};

Meter *meter_new(void)
{
    Meter *meter = g_new(Meter, 1);
    *meter = (Meter){.routes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .sinks = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&meter->lock);
    return meter;
}

void meter_free(Meter *meter)
{
    g_hash_table_unref(meter->sinks);
    g_hash_table_unref(meter->routes);
    g_mutex_clear(&meter->lock);
    g_free(meter);
}

RouteMeter *meter_route(Meter *meter, const char *route)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&meter->lock);
    RouteMeter *found = g_hash_table_lookup(meter->routes, route);
    if (found == NULL) {
        found = g_new0(RouteMeter, 1);
        g_hash_table_insert(meter->routes, g_strdup(route), found);
    }
    return found;
}

void meter_sink_opened(Meter *meter, const Sink *sink, const char *route)
{
    g_hash_table_insert(meter->sinks, (void *)sink, meter_route(meter, route));
}

void meter_sink_closed(Meter *meter, const Sink *sink)
{
    g_hash_table_remove(meter->sinks, sink);
}

/* There is one writer, so no locked instruction is needed. */
static void add(_Atomic int64_t *counter, int64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

static void observe(Histogram *histogram, const int64_t *bounds_us, int64_t value_us)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && value_us > bounds_us[bucket])
        bucket++;
    add(&histogram->counts[bucket], 1);
    histogram->remainder_us += value_us;
    add(&histogram->sum_ms, histogram->remainder_us / MILLISECOND);
    histogram->remainder_us %= MILLISECOND;
}

void meter_sent(Meter *meter, const Sink *sink, Delivery *delivery)
{
    delivery->meter = g_hash_table_lookup(meter->sinks, sink);
    delivery->sent_at_us = g_get_monotonic_time();
    add(&delivery->meter->in_flight, 1);
}

static void count_ended(RouteMeter *route, const Delivery *delivery, int64_t wall_us)
{
    add(&route->in_flight, -1);
    add(&route->deliveries[delivery->outcome], 1);
    add(&route->attempts[delivery->outcome], (int64_t)delivery->count);
    for (size_t i = 0; delivery->outcome == OUTCOME_ACKNOWLEDGED && i < delivery->count; i++) {
        const Message *message = delivery->messages[i];
        /* These are the database's times, and its clock may be ahead. */
        int64_t due_us = CLAMP(MAX(message->origin.created_at_us, message->deliver_at_us), 0, wall_us);
        observe(&route->latency, LATENCY_BOUNDS_US, wall_us - due_us);
    }
}

void meter_ended(Delivery *const *deliveries, size_t count)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t wall_us = g_get_real_time();
    for (size_t i = 0; i < count; i++) {
        const Delivery *delivery = deliveries[i];
        observe(&delivery->meter->duration, ATTEMPT_BOUNDS_US, now_us - delivery->sent_at_us);
        count_ended(delivery->meter, delivery, wall_us);
    }
}
