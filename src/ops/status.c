#include "ops/status.h"

/* A figure that is an estimate is named in the object's "estimated". */
static void set_tally(Result *object, const char *key, Tally tally)
{
    result_set_int(object, key, tally.count);
    if (tally.estimated)
        json_object_array_add(json_object_object_get(object, "estimated"), result_text(key));
}

/* Every route has every field, so that readers need no special case. */
static Result *add_route(Result *routes, const DatabaseConfig *database, const char *name, const char *state)
{
    static const char *const UNKNOWN[] = {"backlog", "oldest_age_seconds", "retrying", "dead", "throttled_by"};
    Result *route = result_add_object(routes);
    result_set_text(route, "database", database->name);
    result_set_text(route, "route", name);
    result_set_text(route, "state", state);
    for (size_t i = 0; i < G_N_ELEMENTS(UNKNOWN); i++)
        json_object_object_add(route, UNKNOWN[i], NULL);
    result_set_list(route, "holders");
    result_set_list(route, "estimated");
    return route;
}

static void add_stored_route(Result *routes, const DatabaseConfig *database, const Report *report,
                             const RouteFigures *figures)
{
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    const char *throttled_by = NULL;
    bool served = true;
    for (size_t i = 0; i < report->leases->len; i++) {
        const ReportedLease *lease = &g_array_index(report->leases, ReportedLease, i);
        if (lease->route_id != figures->route->id)
            continue;
        served &= lease->holder != NULL;
        if (lease->holder != NULL && !g_ptr_array_find(holders, lease->holder->name, NULL))
            g_ptr_array_add(holders, lease->holder->name);
        if (lease->holder != NULL && lease->throttled_by != NULL)
            throttled_by = lease->throttled_by;
    }
    const char *working = throttled_by != NULL ? "throttled" : "running";
    const char *unpaused = served ? working : "unserved";
    Result *route = add_route(routes, database, figures->route->name, figures->route->paused ? "paused" : unpaused);
    set_tally(route, "backlog", figures->backlog);
    result_set_age(route, "oldest_age_seconds", figures->oldest_at_us, report->now_us);
    set_tally(route, "retrying", figures->retrying);
    set_tally(route, "dead", figures->dead);
    result_set_text(route, "throttled_by", throttled_by);
    for (size_t i = 0; i < holders->len; i++)
        json_object_array_add(json_object_object_get(route, "holders"), result_text(holders->pdata[i]));
}

static void add_instance(Result *instances, const Report *report, const ReportedInstance *instance)
{
    Result *object = result_add_object(instances);
    result_set_text(object, "name", instance->name);
    result_set_age(object, "uptime_seconds", instance->started_at_us, report->now_us);
    result_set_bool(object, "leaving", instance->leaving);
    Result *leases = result_set_list(object, "leases");
    for (size_t i = 0; i < report->leases->len; i++) {
        const ReportedLease *lease = &g_array_index(report->leases, ReportedLease, i);
        if (lease->holder != instance)
            continue;
        g_autofree char *name = catalog_lease_name(report->catalog, lease->route_id, lease->shard);
        if (name != NULL)
            json_object_array_add(leases, result_text(name));
    }
}

Report *status_read(Db *db, const Config *config, const DatabaseConfig *database, Result *entry, GError **error)
{
    json_object_object_add(entry, "intake", NULL);
    json_object_object_add(entry, "intake_oldest_age_seconds", NULL);
    json_object_object_add(entry, "unrouted", NULL);
    Result *instances = result_set_list(entry, "instances");
    Result *routes = result_set_list(entry, "routes");
    result_set_list(entry, "estimated");

    int64_t installation = 0;
    g_autoptr(Report) report = databases_reach(db, &installation, error) ? report_read(db, error) : NULL;
    if (report == NULL)
        return NULL;
    set_tally(entry, "intake", report->intake);
    result_set_age(entry, "intake_oldest_age_seconds", report->intake_oldest_at_us, report->now_us);
    set_tally(entry, "unrouted", report->unrouted);
    for (size_t i = 0; i < report->instances->len; i++)
        add_instance(instances, report, &g_array_index(report->instances, ReportedInstance, i));
    for (size_t i = 0; i < report->routes->len; i++)
        add_stored_route(routes, database, report, &g_array_index(report->routes, RouteFigures, i));
    for (size_t i = 0; i < config->routes->len; i++) {
        const RouteConfig *route = config->routes->pdata[i];
        if (g_strv_contains((const char *const *)route->from, database->name) &&
            catalog_route_named(report->catalog, route->name) == NULL)
            add_route(routes, database, route->name, "unregistered");
    }
    return g_steal_pointer(&report);
}

static bool report_database(Db *db, const DatabaseConfig *database, Result *entry, const void *config, GError **error)
{
    g_autoptr(Report) report = status_read(db, config, database, entry, error);
    return report != NULL;
}

Result *status_report(const Config *config, GError **error)
{
    Result *result = databases_each(config, NULL, DB_OPEN_EXISTING, report_database, config, error);
    if (result != NULL)
        databases_gather(result, "routes");
    return result;
}
