#include "alert/alerting.h"

#include "alert/watcher.h"

#define LAST_EFFORT_US (5 * SECOND)

struct AlertCrew {
    Config *config;
    GPtrArray *couriers; /* in the order of the config's channels */
    GPtrArray *watchers; /* and of its databases */
};

struct Alerting {
    AlertInstance instance;
    GThreadPool *switcher; /* of one thread: halting a crew may have to wait for a name lookup */
    AlertCrew *crew;       /* at work; the switcher's while that exists */
};

AlertCrew *alert_crew_new(Config *config, GError **error)
{
    g_autoptr(AlertCrew) crew = g_new(AlertCrew, 1);
    *crew = (AlertCrew){config_ref(config), g_ptr_array_new_with_free_func((GDestroyNotify)courier_free),
                        g_ptr_array_new_with_free_func((GDestroyNotify)watcher_free)};
    for (guint i = 0; i < config->channels->len; i++) {
        Courier *courier = courier_new(config->channels->pdata[i], error);
        if (courier == NULL)
            return NULL;
        g_ptr_array_add(crew->couriers, courier);
    }
    for (guint i = 0; i < config->databases->len; i++) {
        const DatabaseConfig *database = config->databases->pdata[i];
        Watcher *watcher = watcher_new(config, database, crew->couriers, error);
        if (watcher == NULL) {
            g_prefix_error(error, "database %s: ", database->name);
            return NULL;
        }
        g_ptr_array_add(crew->watchers, watcher);
    }
    return g_steal_pointer(&crew);
}

void alert_crew_free(AlertCrew *crew)
{
    g_ptr_array_unref(crew->watchers);
    g_ptr_array_unref(crew->couriers);
    config_unref(crew->config);
    g_free(crew);
}

static void halt(AlertCrew *crew, int64_t deadline_us)
{
    for (guint i = 0; i < crew->watchers->len; i++)
        watcher_halt(crew->watchers->pdata[i], deadline_us);
    for (guint i = 0; i < crew->couriers->len; i++)
        courier_halt(crew->couriers->pdata[i]);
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

static void relieve(void *next, void *data)
{
    Alerting *alerting = data;
    g_autoptr(AlertCrew) old = alerting->crew;
    AlertCrew *crew = alerting->crew = next;
    if (old != NULL)
        halt(old, 0);
    for (guint i = 0; i < crew->couriers->len; i++) {
        const void *channel = crew->config->channels->pdata[i];
        courier_start(crew->couriers->pdata[i],
                      old != NULL ? namesake(channel, old->config->channels, old->couriers) : NULL);
    }
    for (guint i = 0; i < crew->watchers->len; i++) {
        const void *database = crew->config->databases->pdata[i];
        watcher_start(crew->watchers->pdata[i], &alerting->instance,
                      old != NULL ? namesake(database, old->config->databases, old->watchers) : NULL);
    }
}

Alerting *alerting_new(const char *instance_name)
{
    Alerting *alerting = g_new0(Alerting, 1);
    int64_t id = ((int64_t)g_random_int_range(1, INT32_MAX) << 32) | g_random_int();
    alerting->instance = (AlertInstance){g_intern_string(instance_name), id};
    alerting->switcher = g_thread_pool_new(relieve, alerting, 1, true, NULL);
    return alerting;
}

void alerting_switch(Alerting *alerting, AlertCrew *crew)
{
    g_thread_pool_push(alerting->switcher, crew, NULL);
}

static void stop(Alerting *alerting, bool last_effort)
{
    if (alerting->switcher != NULL)
        g_thread_pool_free(g_steal_pointer(&alerting->switcher), false, true);
    g_autoptr(AlertCrew) crew = g_steal_pointer(&alerting->crew);
    if (crew == NULL)
        return;
    for (guint i = 0; last_effort && i < crew->couriers->len; i++)
        courier_rouse(crew->couriers->pdata[i]);
    for (guint i = 0; last_effort && i < crew->watchers->len; i++)
        watcher_finish(crew->watchers->pdata[i]);
    halt(crew, last_effort ? g_get_monotonic_time() + LAST_EFFORT_US : 0);
}

void alerting_finish(Alerting *alerting)
{
    stop(alerting, true);
}

void alerting_free(Alerting *alerting)
{
    stop(alerting, false);
    g_free(alerting);
}
