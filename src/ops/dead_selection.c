#include "ops/dead_selection.h"

#include "core/error.h"
#include "core/suggest.h"
#include "core/topic.h"
#include "store/lease.h"
#include "store/numbers.h"
#include "store/removal.h"

static guint id_count(const DeadSelection *selection)
{
    return selection->ids != NULL ? selection->ids->len : 0;
}

DeadScope dead_scope(const Site *site, const DeadSelection *selection)
{
    DeadScope scope = {.origins = g_array_new(false, false, sizeof(MessageOrigin)), .route_ids = numbers_new()};
    for (guint i = 0; i < id_count(selection); i++) {
        MessageOrigin origin;
        message_id_parse(site->installation, selection->ids->pdata[i], &origin);
        g_array_append_val(scope.origins, origin);
    }
    scope.filter = (DeadFilter){
        .origins = scope.origins->len > 0 ? scope.origins : NULL,
        .topic = selection->topic,
        .key = selection->key,
        .error = selection->error,
        .cause = selection->cause,
        .since_us = selection->since_us,
        .until_us = MIN(selection->until_us, site->now_us + 1),
    };
    if (selection->route == NULL)
        numbers_add(scope.route_ids, ROUTE_NONE);
    for (guint i = 0; !selection->no_route && i < site->catalog->routes->len; i++) {
        const StoredRoute *route = site->catalog->routes->pdata[i];
        if (!route->dropped && (selection->route == NULL || g_str_equal(route->name, selection->route)))
            numbers_add(scope.route_ids, route->id);
    }
    return scope;
}

void dead_scope_clear(DeadScope *scope)
{
    g_array_unref(scope->origins);
    g_array_unref(scope->route_ids);
}

static bool list_ids(Site *site, const void *selection, GError **error)
{
    g_auto(DeadScope) scope = dead_scope(site, selection);
    for (guint r = 0; r < scope.route_ids->len; r++) {
        g_auto(DeadWalk) walk = {&scope.filter, numbers_at(scope.route_ids, r)};
        do {
            if (!dead_walk_next(&walk, site->db, REMOVAL_MAX_ROWS, error))
                return false;
            for (guint i = 0; i < walk.letters->len; i++)
                site_set_id(site, result_add_object(site_list(site, "found")), "id",
                            g_array_index(walk.letters, DeadLetter, i).origin);
        } while (walk.letters->len > 0);
    }
    return true;
}

static bool check_ids_exist(const Task *task, const DeadSelection *selection, GError **error)
{
    g_autoptr(Result) result = task_run(task, list_ids, selection, "found", error);
    if (result == NULL)
        return false;
    const Result *found = json_object_object_get(result, "found");
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_object_array_length(found); i++)
        g_hash_table_add(ids, (char *)result_get_text(json_object_array_get_idx(found, i), "id"));
    for (guint i = 0; i < id_count(selection); i++) {
        g_autofree char *id = g_ascii_strdown(selection->ids->pdata[i], -1);
        if (!g_hash_table_contains(ids, id))
            return databases_succeeded(result, error) &&
                   outbox_fail(error, OUTBOX_ERROR_MISSING,
                               "no dead letter matches the id %s, so nothing was changed\nhint: outboxd show %s", id,
                               id);
    }
    return true;
}

bool dead_selection_check(const Task *task, const DeadSelection *selection, GError **error)
{
    if (id_count(selection) > DEAD_MAX_IDS)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "too many ids: the limit is %d\nhint: use a filter",
                           DEAD_MAX_IDS);
    for (guint i = 0; i < id_count(selection); i++) {
        if (!task_check_id(selection->ids->pdata[i], error))
            return false;
    }
    if (selection->topic != NULL && !topic_pattern_is_valid(selection->topic))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "\"%s\" is not a topic pattern\nhint: * and # stand for whole words, as in order.*",
                           suggest_shown(selection->topic));
    if (selection->no_route && selection->route != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "give either --route or --no-route");
    return task_check_period(selection->since_us, selection->until_us, error) &&
           task_check_text("key", selection->key, error) && task_check_text("error", selection->error, error) &&
           task_check_text("cause", selection->cause, error) &&
           (selection->route == NULL || task_check_route(task, selection->route, false, error)) &&
           (id_count(selection) == 0 || check_ids_exist(task, selection, error));
}
