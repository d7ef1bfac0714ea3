#include "relay/beat.h"

#include "core/sharing.h"

#define TAKES_PER_BEAT 200 /* so that taking never delays the next renewal for long */

typedef struct {
    Beat *beat;
    GArray *instances; /* Instance */
    GArray *leases;    /* LeaseRow */
    GPtrArray *serves; /* for each instance, the set of its routes' ids */
    int *owners;
    int self;
    GArray *taken; /* LeaseRow */
} Plan;

static void plan_clear(Plan *plan)
{
    g_clear_pointer(&plan->instances, g_array_unref);
    g_clear_pointer(&plan->leases, g_array_unref);
    g_clear_pointer(&plan->serves, g_ptr_array_unref);
    g_clear_pointer(&plan->taken, g_array_unref);
    g_free(plan->owners);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static const LeaseRow *lease_at(const Plan *plan, size_t index)
{
    return &g_array_index(plan->leases, LeaseRow, index);
}

static int instance_index(const Plan *plan, int64_t id)
{
    for (guint i = 0; i < plan->instances->len; i++) {
        if (g_array_index(plan->instances, Instance, i).id == id)
            return (int)i;
    }
    return SHARING_NOBODY;
}

static GHashTable *served_routes(const Catalog *catalog, const Instance *instance)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) names = g_strsplit(instance->routes, "\n", -1);
    for (char **name = names; *name != NULL; name++) {
        const StoredRoute *route = catalog_route_named(catalog, *name);
        if (route != NULL && !route->dropped)
            g_hash_table_add(ids, GSIZE_TO_POINTER(route->id));
    }
    return ids;
}

static bool may_hold(size_t instance, size_t lease, void *data)
{
    const Plan *plan = data;
    int64_t route_id = lease_at(plan, lease)->lease.route_id;
    return !g_array_index(plan->instances, Instance, instance).leaving &&
           (route_id < 0 || g_hash_table_contains(plan->serves->pdata[instance], GSIZE_TO_POINTER(route_id)));
}

static void share_out(Plan *plan)
{
    size_t instances = plan->instances->len;
    plan->self = instance_index(plan, plan->beat->self.id);
    plan->serves = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (size_t i = 0; i < instances; i++)
        g_ptr_array_add(plan->serves, served_routes(plan->beat->catalog, &g_array_index(plan->instances, Instance, i)));
    plan->owners = g_new(int, plan->leases->len);
    for (size_t i = 0; i < plan->leases->len; i++)
        plan->owners[i] = instance_index(plan, lease_at(plan, i)->lease.owner_id);
    /* Each database favours another instance, so that the odd leases of many databases spread out too. */
    sharing_plan(plan->owners, plan->leases->len, instances, (size_t)plan->beat->installation, may_hold, plan);
}

static bool is_wanted(const Plan *plan, size_t lease)
{
    return plan->self != SHARING_NOBODY && plan->owners[lease] == plan->self;
}

static bool is_to_take(const Plan *plan, size_t lease)
{
    return is_wanted(plan, lease) && instance_index(plan, lease_at(plan, lease)->lease.owner_id) == SHARING_NOBODY;
}

static bool take_free(Db *db, void *data, GError **error)
{
    Plan *plan = data;
    g_array_set_size(plan->taken, 0);
    for (size_t i = 0; i < plan->leases->len && plan->taken->len < TAKES_PER_BEAT; i++) {
        LeaseRow row = *lease_at(plan, i);
        if (!is_to_take(plan, i))
            continue;
        if (!lease_take(db, &row.lease, plan->beat->self.id, error))
            return false;
        if (row.lease.owner_id == plan->beat->self.id)
            g_array_append_val(plan->taken, row);
    }
    return true;
}

static bool release_all(Db *db, void *data, GError **error)
{
    const GArray *releases = data;
    for (guint i = 0; i < releases->len; i++) {
        if (!lease_release(db, &g_array_index(releases, Lease, i), error))
            return false;
    }
    return true;
}

bool beat_run(Beat *beat, Db *db, GError **error)
{
    g_auto(Plan) plan = {.beat = beat, .taken = g_array_new(false, false, sizeof(LeaseRow))};
    if ((beat->renew && !instance_renew(db, &beat->self, error)) ||
        (beat->releases->len > 0 && !db_transact(db, release_all, beat->releases, error)) ||
        (plan.leases = lease_list(db, error)) == NULL ||
        (plan.instances = instance_list(db, &beat->database_now_us, error)) == NULL)
        return false;
    beat->instances = plan.instances->len;
    share_out(&plan);

    beat->ours = g_array_new(false, false, sizeof(HeldLease));
    bool any_to_take = false;
    for (size_t i = 0; i < plan.leases->len; i++) {
        const LeaseRow *row = lease_at(&plan, i);
        if (row->lease.route_id == LEASE_SEQUENCER)
            beat->catalog_version = row->version;
        if (row->lease.owner_id == beat->self.id)
            g_array_append_vals(beat->ours, &(HeldLease){*row, is_wanted(&plan, i) || plan.self == SHARING_NOBODY}, 1);
        any_to_take |= is_to_take(&plan, i);
    }
    /* A failure here must not cost the leases that were just renewed; the next beat finds out what was taken. */
    if (any_to_take && db_transact(db, take_free, &plan, NULL)) {
        for (guint i = 0; i < plan.taken->len; i++)
            g_array_append_vals(beat->ours, &(HeldLease){g_array_index(plan.taken, LeaseRow, i), true}, 1);
        beat->more_to_take = plan.taken->len == TAKES_PER_BEAT;
    }
    return true;
}

void beat_clear(Beat *beat)
{
    g_free(beat->self.routes);
    g_clear_pointer(&beat->catalog, catalog_unref);
    g_clear_pointer(&beat->releases, g_array_unref);
    g_clear_pointer(&beat->ours, g_array_unref);
    *beat = (Beat){0};
}
