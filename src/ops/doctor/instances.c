/* Red line 4. */
#include "ops/doctor/exam.h"
#include "store/catalog.h"
#include "store/lease.h"

#define LEAST_INSTANCES 2
#define LOOKS 4
#define LOOK_AGAIN_US (150 * MILLISECOND)

/* The live Instances that are not on their way out. */
static GArray *staying_instances(Db *db, GError **error)
{
    int64_t now_us = 0;
    GArray *instances = instance_list(db, &now_us, error);
    for (guint i = instances != NULL ? instances->len : 0; i-- > 0;) {
        if (g_array_index(instances, Instance, i).leaving)
            g_array_remove_index(instances, i);
    }
    return instances;
}

static bool check_instances(Exam *exam, GError **error)
{
    g_autoptr(GArray) instances = staying_instances(exam->db, error);
    return instances != NULL &&
           exam_find(exam, instances->len >= LEAST_INSTANCES ? VERDICT_PASS : VERDICT_FAIL,
                     "start `outboxd run` at least twice with this config, on two hosts unless it is SQLite",
                     "live instances: %u", instances->len);
}

static bool is_alive(const GArray *instances, int64_t id)
{
    for (guint i = 0; i < instances->len; i++) {
        if (g_array_index(instances, Instance, i).id == id)
            return true;
    }
    return false;
}

typedef struct {
    guint instances;
    guint leases;
    guint holders;
} Holding;

/* The names of the leases that no live instance holds. */
static GPtrArray *free_leases(Db *db, Holding *holding, GError **error)
{
    int64_t now_us = 0;
    g_autoptr(Catalog) catalog = catalog_load(db, 0, error);
    g_autoptr(GArray) leases = catalog != NULL ? lease_list(db, error) : NULL;
    g_autoptr(GArray) instances = leases != NULL ? instance_list(db, &now_us, error) : NULL;
    if (instances == NULL)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) holders = g_hash_table_new(g_int64_hash, g_int64_equal);
    *holding = (Holding){instances->len};
    for (guint i = 0; i < leases->len; i++) {
        Lease *lease = &g_array_index(leases, LeaseRow, i).lease;
        g_autofree char *name = catalog_lease_name(catalog, lease->route_id, lease->shard);
        if (name == NULL)
            continue;
        holding->leases++;
        if (is_alive(instances, lease->owner_id))
            g_hash_table_add(holders, &lease->owner_id);
        else
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    holding->holders = g_hash_table_size(holders);
    return names;
}

static bool check_leases(Exam *exam, GError **error)
{
    Holding holding;
    g_autoptr(GPtrArray) unheld = free_leases(exam->db, &holding, error);
    /* A lease is free for a moment while it changes hands. */
    for (int look = 1; unheld != NULL && unheld->len > 0 && holding.instances > 1 && look < LOOKS; look++) {
        g_usleep(LOOK_AGAIN_US);
        g_ptr_array_unref(unheld);
        unheld = free_leases(exam->db, &holding, error);
    }
    if (unheld == NULL)
        return false;
    g_autofree char *names = exam_list(unheld);
    if (unheld->len > 0)
        return exam_find(exam, VERDICT_FAIL, "start an instance whose config has these routes, or drop them",
                         "no live instance holds %s", names);
    if (holding.holders < LEAST_INSTANCES)
        return exam_find(exam, VERDICT_WARN, "start another instance; it takes its share within seconds",
                         "one instance holds all %u leases", holding.leases);
    return exam_pass(exam, "%u instances hold all %u leases", holding.holders, holding.leases);
}

static bool serves(const Instance *instance, const RouteConfig *route)
{
    g_auto(GStrv) names = g_strsplit(instance->routes, "\n", -1);
    return g_strv_contains((const char *const *)names, route->name) ||
           (route->renamed_from != NULL && g_strv_contains((const char *const *)names, route->renamed_from));
}

static bool check_standbys(Exam *exam, GError **error)
{
    g_autoptr(GArray) instances = staying_instances(exam->db, error);
    for (guint i = 0; instances != NULL && i < exam->config->routes->len; i++) {
        exam->route = exam->config->routes->pdata[i];
        if (!g_strv_contains((const char *const *)exam->route->from, exam->database->name))
            continue;
        guint count = 0;
        for (guint j = 0; j < instances->len; j++)
            count += serves(&g_array_index(instances, Instance, j), exam->route);
        /* With none, this is most likely a config that is about to be released. `leases` covers a stored route. */
        Verdict if_few = count == 0 ? VERDICT_WARN : VERDICT_FAIL;
        exam_find(exam, count >= LEAST_INSTANCES ? VERDICT_PASS : if_few,
                  "give at least two instances a config with this route", "live instances that have the route: %u",
                  count);
    }
    return instances != NULL;
}

static const Check CHECKS[] = {
    {"instances", "At least two instances are alive", SCOPE_DATABASE, check_instances},
    {"leases", "Every lease is held", SCOPE_DATABASE, check_leases},
    {"standby", "A second instance can take over each route", SCOPE_DATABASE, check_standbys},
    {0},
};

const Group INSTANCES_GROUP = {4, "instances", "At least two live instances, holding leases", CHECKS};
