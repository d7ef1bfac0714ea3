#include "metrics/monitor.h"

#include "ops/databases.h"

/* Counted, so that a caller can wait for its samplers without keeping a reload waiting. */
typedef struct {
    Config *config;
    GPtrArray *samplers;
} Monitor;

static void monitor_clear(void *state)
{
    Monitor *monitor = state;
    g_ptr_array_unref(monitor->samplers);
    config_unref(monitor->config);
}

static void monitor_close(void *state)
{
    g_atomic_rc_box_release_full(state, monitor_clear);
}

static void *monitor_open(G_GNUC_UNUSED Services *services, Config *config, G_GNUC_UNUSED void *previous,
                          GError **error)
{
    Monitor *monitor = g_atomic_rc_box_new(Monitor);
    *monitor = (Monitor){config_ref(config), g_ptr_array_new_with_free_func((GDestroyNotify)sampler_free)};
    for (guint i = 0; i < config->databases->len; i++) {
        Sampler *sampler = sampler_new(config, config->databases->pdata[i], error);
        if (sampler == NULL) {
            monitor_close(monitor);
            return NULL;
        }
        g_ptr_array_add(monitor->samplers, sampler);
    }
    return monitor;
}

/* Always wanted: it costs nothing until it is asked. */
const ServiceType MONITOR_SERVICE = {NULL, monitor_open, NULL, monitor_close};

Snapshot *monitor_snapshot(Services *services, int64_t wait_us, bool regular)
{
    Monitor *monitor = services_hold(services, &MONITOR_SERVICE);
    if (monitor != NULL)
        g_atomic_rc_box_acquire(monitor);
    services_let_go(services);
    if (monitor == NULL)
        return NULL;
    const GPtrArray *samplers = monitor->samplers;
    Snapshot *snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){config_ref(monitor->config), services_host(services)->meter, g_new(Sample *, samplers->len),
                           feeds_figures(services)};
    int64_t now_us = g_get_monotonic_time();
    for (guint i = 0; i < samplers->len; i++)
        sampler_ask(samplers->pdata[i], now_us, regular);
    for (guint i = 0; i < samplers->len; i++)
        snapshot->samples[i] = sampler_take(samplers->pdata[i], now_us, wait_us);
    monitor_close(monitor);
    return snapshot;
}

void snapshot_free(Snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->config->databases->len; i++)
        g_clear_pointer(&snapshot->samples[i], sample_unref);
    config_unref(snapshot->config);
    g_free(snapshot->samples);
    g_array_unref(snapshot->feeds);
    g_free(snapshot);
}

Result *snapshot_activity(const Snapshot *snapshot)
{
    Result *result = json_object_new_object();
    Result *entries = result_set_list(result, "databases");
    for (guint i = 0; i < snapshot->config->databases->len; i++) {
        const Sample *sample = snapshot->samples[i];
        Result *entry = NULL;
        if (sample != NULL && sample->entry != NULL) {
            json_object_deep_copy(sample->entry, &entry, NULL);
            json_object_array_add(entries, entry);
        } else {
            entry = result_add_object(entries);
            result_set_text(entry, "name", ((DatabaseConfig *)snapshot->config->databases->pdata[i])->name);
        }
        result_set_text(entry, "error", sample != NULL ? sample->error : "no answer yet");
        result_set_age(entry, "sample_age_seconds", sample != NULL ? sample->began_at_us : NEVER,
                       g_get_monotonic_time());
    }
    databases_gather(result, "routes");
    return result;
}
