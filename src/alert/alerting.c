#include "alert/alerting.h"

#include "alert/watcher.h"

#define LAST_EFFORT_US (5 * SECOND)

typedef struct Alerting Alerting;
struct Alerting {
    const Config *config;
    AlertInstance instance;
    Alerting *previous;  /* until this one starts */
    GPtrArray *couriers; /* in the order of the config's channels */
    GPtrArray *watchers; /* and of its databases */
    bool at_work;
    _Atomic bool hurried;
};

static void halt(Alerting *alerting, int64_t deadline_us)
{
    for (guint i = 0; i < alerting->watchers->len; i++)
        watcher_halt(alerting->watchers->pdata[i], deadline_us);
    for (guint i = 0; i < alerting->couriers->len; i++)
        courier_halt(alerting->couriers->pdata[i]);
    alerting->at_work = false;
}

static void finish(Alerting *alerting)
{
    for (guint i = 0; i < alerting->couriers->len; i++)
        courier_rouse(alerting->couriers->pdata[i]);
    for (guint i = 0; i < alerting->watchers->len; i++)
        watcher_finish(alerting->watchers->pdata[i]);
    halt(alerting, g_get_monotonic_time() + LAST_EFFORT_US);
}

static void close_alerting(void *state)
{
    Alerting *alerting = state;
    if (alerting->at_work && alerting->hurried)
        halt(alerting, 0);
    else if (alerting->at_work)
        finish(alerting);
    g_ptr_array_unref(alerting->watchers);
    g_ptr_array_unref(alerting->couriers);
    g_free(alerting);
}

static bool add_workers(Alerting *alerting, GError **error)
{
    const Config *config = alerting->config;
    for (guint i = 0; i < config->channels->len; i++) {
        Courier *courier = courier_new(config->channels->pdata[i], error);
        if (courier == NULL)
            return false;
        g_ptr_array_add(alerting->couriers, courier);
    }
    for (guint i = 0; i < config->databases->len; i++) {
        const DatabaseConfig *database = config->databases->pdata[i];
        Watcher *watcher = watcher_new(config, database, alerting->couriers, error);
        if (watcher == NULL) {
            g_prefix_error(error, "database %s: ", database->name);
            return false;
        }
        g_ptr_array_add(alerting->watchers, watcher);
    }
    return true;
}

static AlertInstance instance_new(const Services *services)
{
    int64_t id = ((int64_t)g_random_int_range(1, INT32_MAX) << 32) | g_random_int();
    return (AlertInstance){services_host(services)->instance_name, id, services_host(services)->troubles};
}

static void *open_alerting(Services *services, Config *config, void *previous, GError **error)
{
    Alerting *alerting = g_new(Alerting, 1);
    *alerting = (Alerting){config, previous != NULL ? ((Alerting *)previous)->instance : instance_new(services),
                           previous, g_ptr_array_new_with_free_func((GDestroyNotify)courier_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)watcher_free)};
    if (!add_workers(alerting, error))
        g_clear_pointer(&alerting, close_alerting);
    return alerting;
}

/* The worker of the entry that has this one's name, or NULL. Entries of a config start with their names. */
static void *namesake(const void *entry, const GPtrArray *entries, const GPtrArray *workers)
{
    for (guint i = 0; i < entries->len; i++) {
        if (g_str_equal(*(char *const *)entry, *(char **)entries->pdata[i]))
            return workers->pdata[i];
    }
    return NULL;
}

/* A feed that left the config while it was stuck starts afresh when it returns. */
static void clear_new_feeds(const Alerting *alerting, const Config *old)
{
    for (guint i = 0; i < alerting->config->feeds->len; i++) {
        const FeedConfig *feed = alerting->config->feeds->pdata[i];
        if (namesake(feed, old->feeds, old->feeds) == NULL)
            troubles_end(alerting->instance.troubles, feed->name, 0);
    }
}

/* It halts the previous one itself, to take over what that kept in memory. */
static void start_alerting(void *state)
{
    Alerting *alerting = state;
    Alerting *old = g_steal_pointer(&alerting->previous);
    if (old != NULL) {
        halt(old, 0);
        clear_new_feeds(alerting, old->config);
    }
    for (guint i = 0; i < alerting->couriers->len; i++) {
        const void *channel = alerting->config->channels->pdata[i];
        courier_start(alerting->couriers->pdata[i],
                      old != NULL ? namesake(channel, old->config->channels, old->couriers) : NULL);
    }
    for (guint i = 0; i < alerting->watchers->len; i++) {
        const void *database = alerting->config->databases->pdata[i];
        watcher_start(alerting->watchers->pdata[i], &alerting->instance,
                      old != NULL ? namesake(database, old->config->databases, old->watchers) : NULL);
    }
    alerting->at_work = true;
}

const ServiceType ALERT_SERVICE = {NULL, open_alerting, start_alerting, close_alerting};

void alerting_hurry(Services *services)
{
    Alerting *alerting = services_hold(services, &ALERT_SERVICE);
    if (alerting != NULL)
        alerting->hurried = true;
    services_let_go(services);
}
