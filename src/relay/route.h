/* One route of the config: it sends what its shards have ready, within its limits. flight.h judges what comes back. */
#pragma once

#include "core/throttle.h"
#include "relay/context.h"

struct Shard;

typedef struct {
    Context *context;
    char *name;
    Config *whole_config;
    const RouteConfig *config;
    Sink *sink;
    bool configured; /* else it only finishes what it has */

    GPtrArray *shards;    /* Shard: those held here, on any database */
    int64_t total_shards; /* on all instances; limits are split by shard */
    guint turn;
    size_t in_flight;
    Throttle throttle;
    char *throttled_by; /* the cause of the last failure */
    int64_t complained_at_us;
    Timer timer;
} Route;

Route *route_new(Context *context, const char *name);
void route_free(Route *route);

/* Takes over the sink. */
void route_configure(Route *route, Config *whole_config, const RouteConfig *config, Sink *sink);

void route_add_shard(Route *route, struct Shard *shard);
void route_remove_shard(Route *route, struct Shard *shard);

/* Its shards here pool their slots. One may go to another instance only once the rest cover what is in flight. */
bool route_can_spare_shard(const Route *route);

/* Something may be ready, or a request has ended. */
void route_wake(Route *route);

/* Whether it could send more than it does. */
bool route_is_hungry(const Route *route);

size_t route_batch_size(const Route *route);

/* Counts the end of a request towards the throttle. */
void route_record(Route *route, const Delivery *delivery);

/* The shard's last holder left it throttled. */
void route_inherit_throttle(Route *route, const char *cause);
