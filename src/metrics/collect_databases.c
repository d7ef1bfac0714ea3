#include "metrics/collectors.h"

static const char *const ROUTE_STATES[] = {"running", "throttled", "paused", "unserved", "unregistered"};

void collect_up(Exposition *out)
{
    const Snapshot *snapshot = out->snapshot;
    for (guint i = 0; i < snapshot->config->databases->len; i++) {
        if (snapshot->samples[i] != NULL)
            exposition_add(out, LABELS(((DatabaseConfig *)snapshot->config->databases->pdata[i])->name),
                           snapshot->samples[i]->entry != NULL);
    }
}

void collect_sample_age(Exposition *out, const char *database, const Sample *sample)
{
    exposition_add(out, LABELS(database), (double)(g_get_monotonic_time() - sample->began_at_us) / SECOND);
}

/* An age is null when nothing waits, and that reads as 0. */
static double field_of(const Exposition *out, const Result *object)
{
    return json_object_get_double(json_object_object_get(object, out->metric->field));
}

void collect_database_field(Exposition *out, const char *database, const Sample *sample)
{
    if (json_object_object_get_ex(sample->entry, out->metric->field, NULL))
        exposition_add(out, LABELS(database), field_of(out, sample->entry));
}

void collect_route_field(Exposition *out, const char *database, const Sample *sample)
{
    const Result *routes = json_object_object_get(sample->entry, "routes");
    for (size_t i = 0; i < json_object_array_length(routes); i++) {
        const Result *route = json_object_array_get_idx(routes, i);
        if (json_object_object_get(route, "backlog") != NULL)
            exposition_add(out, LABELS(database, result_get_text(route, "route")), field_of(out, route));
    }
}

void collect_route_state(Exposition *out, const char *database, const Sample *sample)
{
    const Result *routes = json_object_object_get(sample->entry, "routes");
    for (size_t i = 0; i < json_object_array_length(routes); i++) {
        const Result *route = json_object_array_get_idx(routes, i);
        for (size_t state = 0; state < G_N_ELEMENTS(ROUTE_STATES); state++)
            exposition_add(out, LABELS(database, result_get_text(route, "route"), ROUTE_STATES[state]),
                           g_str_equal(result_get_text(route, "state"), ROUTE_STATES[state]));
    }
}

void collect_instances(Exposition *out, const char *database, const Sample *sample)
{
    const Result *instances = json_object_object_get(sample->entry, "instances");
    exposition_add(out, LABELS(database), (double)json_object_array_length(instances));
}

/* Instances can share a name, as containers with one host name do, and a series must not come twice. */
void collect_leases(Exposition *out, const char *database, const Sample *sample)
{
    const Result *instances = json_object_object_get(sample->entry, "instances");
    g_autoptr(GHashTable) held = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_object_array_length(instances); i++) {
        const Result *instance = json_object_array_get_idx(instances, i);
        char *name = (char *)result_get_text(instance, "name");
        size_t count = json_object_array_length(json_object_object_get(instance, "leases"));
        g_hash_table_insert(held, name, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(held, name)) + count));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, held);
    for (void *name = NULL, *count = NULL; g_hash_table_iter_next(&each, &name, &count);)
        exposition_add(out, LABELS(database, name), (double)GPOINTER_TO_SIZE(count));
}
