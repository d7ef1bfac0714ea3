#include "relay/relay.h"

#include "relay/drain.h"
#include "relay/flight.h"
#include "relay/head.h"
#include "relay/keeper.h"

struct Relay {
    Context context;
    GPtrArray *sources; /* Source, with those that are still leaving */
    GPtrArray *routes;  /* Route, likewise */
    Drain *drain;
    bool stopping;
};

static void tick(Relay *relay)
{
    relay->context.timers.now_us = relay->context.host.now(relay->context.host.data);
}

static Source *find_source(const Relay *relay, const DatabaseConfig *database)
{
    for (guint i = 0; i < relay->sources->len; i++) {
        Source *source = relay->sources->pdata[i];
        if (!source->leaving && g_str_equal(source->name, database->name) && g_str_equal(source->url, database->url))
            return source;
    }
    return NULL;
}

static Route *find_route(const Relay *relay, const char *name)
{
    for (guint i = 0; i < relay->routes->len; i++) {
        Route *route = relay->routes->pdata[i];
        if (g_str_equal(route->name, name))
            return route;
    }
    return NULL;
}

static const StoredRoute *stored_on(const Source *source, const Route *route)
{
    if (source->catalog == NULL || !route->configured ||
        !g_strv_contains((const char *const *)route->config->from, source->name))
        return NULL;
    const StoredRoute *stored = catalog_route_named(source->catalog, route->name);
    if (stored == NULL || stored->dropped)
        return NULL;
    /* A config that has a renamed route's two names means two routes, of which this one is not registered yet. */
    return g_str_equal(stored->name, route->name) || config_route(route->whole_config, stored->name) == NULL ? stored
                                                                                                             : NULL;
}

static void map_routes(Relay *relay, Source *source)
{
    source->routes_changed = false;
    g_hash_table_remove_all(source->routes);
    for (guint i = 0; i < relay->routes->len; i++) {
        const StoredRoute *stored = stored_on(source, relay->routes->pdata[i]);
        if (stored != NULL)
            g_hash_table_insert(source->routes, GSIZE_TO_POINTER(stored->id), relay->routes->pdata[i]);
    }
    if (source->catalog != NULL)
        keeper_review(source->keeper);
    source_wake_shards(source);
}

/* A database that has not answered yet counts as the config has it, since other instances may be at work there. */
static void count_shards(const Relay *relay, Route *route)
{
    route->total_shards = route->config->shards * g_strv_length(route->config->from);
    for (guint i = 0; i < relay->sources->len; i++) {
        const Source *source = relay->sources->pdata[i];
        const StoredRoute *stored = source->leaving ? NULL : stored_on(source, route);
        if (stored != NULL)
            route->total_shards += stored->shards - route->config->shards;
    }
}

static void review(void *data)
{
    Relay *relay = data;
    if (relay->context.fatal != NULL || (relay->drain != NULL && drain_is_done(relay->drain)))
        relay_stop(relay);
    bool mapped = false;
    for (guint i = relay->sources->len; i-- > 0;) {
        Source *source = relay->sources->pdata[i];
        if (source->left && source->jobs_out == 0) {
            g_ptr_array_remove_index(relay->sources, i);
        } else if (source->routes_changed) {
            map_routes(relay, source);
            mapped = true;
        }
    }
    for (guint i = relay->routes->len; i-- > 0;) {
        Route *route = relay->routes->pdata[i];
        if (!route->configured && route->shards->len == 0 && route->in_flight == 0)
            g_ptr_array_remove_index(relay->routes, i);
        else if (mapped)
            count_shards(relay, route);
    }
}

/* What a config needs opened, in its order. Everything is opened first, so that a bad config changes nothing. */
typedef struct {
    const RelayHost *host;
    GPtrArray *pools; /* NULL for a database that we have already */
    GPtrArray *sinks;
} Opened;

static void opened_clear(Opened *opened)
{
    for (guint i = 0; i < opened->pools->len; i++) {
        if (opened->pools->pdata[i] != NULL)
            opened->host->close_pool(opened->host->data, opened->pools->pdata[i]);
    }
    for (guint i = 0; i < opened->sinks->len; i++) {
        if (opened->sinks->pdata[i] != NULL)
            opened->host->close_sink(opened->host->data, opened->sinks->pdata[i]);
    }
    g_ptr_array_unref(opened->pools);
    g_ptr_array_unref(opened->sinks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Opened, opened_clear)

static bool open_all(const Relay *relay, Config *config, Opened *opened, GError **error)
{
    const RelayHost *host = opened->host;
    for (guint i = 0; i < config->databases->len; i++) {
        const DatabaseConfig *database = config->databases->pdata[i];
        Pool *pool = NULL;
        if (find_source(relay, database) == NULL && (pool = host->open_pool(host->data, database, error)) == NULL) {
            g_prefix_error(error, "database %s: ", database->name);
            return false;
        }
        g_ptr_array_add(opened->pools, pool);
    }
    for (guint i = 0; i < config->routes->len; i++) {
        Sink *sink = host->open_sink(host->data, config, config->routes->pdata[i], error);
        if (sink == NULL)
            return false;
        g_ptr_array_add(opened->sinks, sink);
    }
    return true;
}

static void configure_sources(Relay *relay, const Config *config, GPtrArray *pools)
{
    for (guint i = 0; i < config->databases->len; i++) {
        if (pools->pdata[i] != NULL)
            g_ptr_array_add(relay->sources, source_new(&relay->context, config->databases->pdata[i],
                                                       g_steal_pointer(&pools->pdata[i])));
    }
    for (guint i = 0; i < relay->sources->len; i++) {
        Source *source = relay->sources->pdata[i];
        const DatabaseConfig *database = config_database(config, source->name);
        /* Now, so that no lease is matched with a route that the config no longer has. */
        map_routes(relay, source);
        source->routes_changed = true;
        if (database != NULL && find_source(relay, database) == source)
            head_register(source->head);
        else if (!source->leaving)
            source_leave(source);
    }
}

static void configure_routes(Relay *relay, Config *config, GPtrArray *sinks)
{
    for (guint i = 0; i < relay->routes->len; i++)
        ((Route *)relay->routes->pdata[i])->configured = false;
    for (guint i = 0; i < config->routes->len; i++) {
        const RouteConfig *route_config = config->routes->pdata[i];
        Route *route = find_route(relay, route_config->name);
        if (route == NULL) {
            route = route_new(&relay->context, route_config->name);
            g_ptr_array_add(relay->routes, route);
        }
        route_configure(route, config, route_config, g_steal_pointer(&sinks->pdata[i]));
    }
}

bool relay_configure(Relay *relay, Config *config, GError **error)
{
    g_assert(!relay->stopping);
    tick(relay);
    Context *context = &relay->context;
    g_auto(Opened) opened = {&context->host, g_ptr_array_new(), g_ptr_array_new()};
    if (!open_all(relay, config, &opened, error))
        return false;
    context->starting = context->config == NULL;
    config_ref(config);
    g_clear_pointer(&context->config, config_unref);
    context->config = config;
    configure_routes(relay, config, opened.sinks);
    configure_sources(relay, config, opened.pools);
    timer_set_in(&context->review, 0);
    return true;
}

Relay *relay_new(const RelayHost *host, const char *name, bool drain)
{
    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){
        .context = {.host = *host, .timers.pending = g_sequence_new(NULL), .name = g_strdup(name), .drain = drain},
        .sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free),
        .routes = g_ptr_array_new_with_free_func((GDestroyNotify)route_free),
    };
    relay->context.review = context_timer(&relay->context, review, relay);
    tick(relay);
    if (drain)
        relay->drain = drain_new(&relay->context, relay->sources);
    return relay;
}

void relay_free(Relay *relay)
{
    g_clear_pointer(&relay->drain, drain_free);
    g_ptr_array_unref(relay->sources);
    g_ptr_array_unref(relay->routes);
    g_sequence_free(relay->context.timers.pending);
    g_clear_pointer(&relay->context.config, config_unref);
    g_clear_error(&relay->context.fatal);
    g_free(relay->context.name);
    g_free(relay);
}

int64_t relay_run(Relay *relay)
{
    tick(relay);
    return timers_fire(&relay->context.timers);
}

void relay_job_done(Relay *relay, Job *job)
{
    tick(relay);
    job_finish(job);
}

void relay_delivery_done(Relay *relay, Delivery *delivery)
{
    tick(relay);
    flight_land(delivery);
}

void relay_stop(Relay *relay)
{
    tick(relay);
    relay->stopping = true;
    for (guint i = 0; i < relay->sources->len; i++) {
        Source *source = relay->sources->pdata[i];
        if (!source->leaving)
            source_leave(source);
    }
}

bool relay_is_stopping(const Relay *relay)
{
    return relay->stopping;
}

bool relay_has_stopped(const Relay *relay)
{
    for (guint i = 0; relay->stopping && i < relay->sources->len; i++) {
        if (!((const Source *)relay->sources->pdata[i])->left)
            return false;
    }
    return relay->stopping;
}

const GError *relay_error(const Relay *relay)
{
    return relay->context.fatal;
}
