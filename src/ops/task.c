#include "ops/task.h"

#include "core/error.h"
#include "core/suggest.h"
#include "store/lease.h"

typedef struct {
    const Task *task;
    SiteWork work;
    const void *request;
} Visit;

static bool visit_site(Db *db, const DatabaseConfig *database, Result *entry, const void *data, GError **error)
{
    const Visit *visit = data;
    Site site = {visit->task, database->name, db, .entry = entry};
    LeaseRow sequencer;
    if (!databases_reach(db, &site.installation, error) || !lease_read(db, LEASE_SEQUENCER, 0, &sequencer, error) ||
        !lease_clock(db, &site.now_us, error))
        return false;
    g_autoptr(Catalog) catalog = site.catalog = catalog_load(db, sequencer.version, error);
    site.head = sequencer.position;
    site.rested_at_us = g_get_monotonic_time();
    return catalog != NULL && visit->work(&site, visit->request, error);
}

Result *task_run(const Task *task, SiteWork work, const void *request, const char *list, GError **error)
{
    Result *result = databases_each(task->config, task->database, DB_OPEN_EXISTING, visit_site,
                                    &(Visit){task, work, request}, error);
    if (result == NULL)
        return NULL;
    result_set_bool(result, "dry_run", task->dry_run);
    if (list != NULL)
        databases_gather(result, list);
    return result;
}

Result *site_list(const Site *site, const char *list)
{
    Result *found = json_object_object_get(site->entry, list);
    return found != NULL ? found : result_set_list(site->entry, list);
}

bool site_report(Site *site, const char *done, int64_t count, GError **error)
{
    const Task *task = site->task;
    return task->progress == NULL || task->progress(task->data, site->name, done, count) ||
           outbox_fail(error, OUTBOX_ERROR_INCOMPLETE, "interrupted\nhint: run the same command again to finish");
}

bool site_rest(Site *site, const char *done, int64_t count, GError **error)
{
    if (db_traits(site->db)->single_writer && !site->task->dry_run)
        g_usleep((gulong)MIN(g_get_monotonic_time() - site->rested_at_us, SECOND));
    site->rested_at_us = g_get_monotonic_time();
    return site_report(site, done, count, error);
}

const StoredRoute *site_route(const Site *site, const char *name)
{
    const StoredRoute *route = catalog_route_named(site->catalog, name);
    return route != NULL && !route->dropped && g_str_equal(route->name, name) ? route : NULL;
}

void site_set_id(const Site *site, Result *object, const char *key, MessageOrigin origin)
{
    char id[MESSAGE_ID_LENGTH + 1];
    message_id_format(site->installation, origin, id);
    result_set_text(object, key, id);
}

static bool list_routes(Site *site, const void *with_dropped, GError **error G_GNUC_UNUSED)
{
    for (guint i = 0; i < site->catalog->routes->len; i++) {
        const StoredRoute *route = site->catalog->routes->pdata[i];
        if (!route->dropped || *(const bool *)with_dropped)
            json_object_array_add(site_list(site, "routes"), result_text(route->name));
    }
    return true;
}

bool task_check_route(const Task *task, const char *name, bool dropped, GError **error)
{
    g_autoptr(Result) result = task_run(task, list_routes, &dropped, "routes", error);
    if (result == NULL)
        return false;
    const Result *routes = json_object_object_get(result, "routes");
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < json_object_array_length(routes); i++) {
        const char *known = json_object_get_string(json_object_array_get_idx(routes, i));
        if (g_str_equal(known, name))
            return true;
        if (!g_ptr_array_find_with_equal_func(names, known, g_str_equal, NULL))
            g_ptr_array_add(names, (char *)known);
    }
    if (!databases_succeeded(result, error))
        return false;
    g_autofree char *hint = names->len > 0 && config_route(task->config, name) == NULL
                                ? suggest_hint(name, (const char *const *)names->pdata)
                                : g_strdup("a route exists once a relay has started with it in its config");
    return outbox_fail(error, OUTBOX_ERROR_UNKNOWN_NAME, "unknown route \"%s\"\nhint: %s", suggest_shown(name), hint);
}

bool task_check_id(const char *id, GError **error)
{
    MessageOrigin origin;
    return message_id_parse(0, id, &origin) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "\"%s\" is not a message id\n"
                       "hint: an id is the UUID in outbox_status and in the webhook-id header; for a key, write --key",
                       suggest_shown(id));
}

bool task_check_period(int64_t since_us, int64_t until_us, GError **error)
{
    return since_us < until_us || outbox_fail(error, OUTBOX_ERROR_USAGE, "--since must be before --until");
}

bool task_check_text(const char *what, const char *text, GError **error)
{
    return text == NULL || (text[0] != '\0' && g_utf8_validate(text, -1, NULL)) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "the %s must be UTF-8 text, and not empty", what);
}
