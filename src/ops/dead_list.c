#include "ops/dead_selection.h"
#include "ops/place.h"
#include "store/numbers.h"

typedef struct {
    const DeadSelection *selection;
    int64_t limit;
    int64_t from_route_id;
    int64_t after_seq;
} Listing;

static Result *add_row(const Site *site, const char *list, int64_t route_id)
{
    Result *row = result_add_object(site_list(site, list));
    result_set_text(row, "database", site->name);
    result_set_text(row, "route", catalog_route_name(site->catalog, route_id));
    return row;
}

static void add_letter(const Site *site, int64_t route_id, const DeadLetter *letter)
{
    Result *row = add_row(site, "dead", route_id);
    site_set_id(site, row, "message_id", letter->origin);
    result_set_text(row, "topic", letter->topic);
    result_set_text(row, "msg_key", letter->key);
    result_set_time(row, "died_at", letter->died_at_us);
    result_set_age(row, "age_seconds", letter->died_at_us, site->now_us);
    result_set_int(row, "attempts", letter->attempts);
    result_set_bool(row, "holds_key", letter->holds);
    result_set_text(row, "last_error", letter->last_error);
}

static bool list_letters(Site *site, const void *request, GError **error)
{
    const Listing *listing = request;
    g_auto(DeadScope) scope = dead_scope(site, listing->selection);
    result_set_text(site->entry, "next", NULL);
    int64_t listed = 0;
    for (guint r = 0; r < scope.route_ids->len; r++) {
        int64_t route_id = numbers_at(scope.route_ids, r);
        g_auto(DeadWalk) walk = {&scope.filter, route_id, route_id == listing->from_route_id ? listing->after_seq : 0};
        while (route_id >= listing->from_route_id) {
            if (!dead_walk_next(&walk, site->db, 1, error))
                return false;
            if (walk.letters->len == 0)
                break;
            const DeadLetter *letter = &g_array_index(walk.letters, DeadLetter, 0);
            if (listed++ == listing->limit) {
                g_autofree char *next = place_format(&(Place){site->name, route_id, letter->seq - 1});
                result_set_text(site->entry, "next", next);
                return true;
            }
            add_letter(site, route_id, letter);
        }
    }
    return true;
}

Result *dead_list(const Task *task, const DeadSelection *selection, int64_t limit, const char *after, GError **error)
{
    g_auto(Place) place = {task->database};
    if (after != NULL && !place_parse(&place, after, INT32_MAX, 0, error))
        return NULL;
    Listing listing = {selection, limit, place.group, place.position};
    Task narrowed = *task;
    narrowed.database = place.database;
    return dead_selection_check(task, selection, error) ? task_run(&narrowed, list_letters, &listing, "dead", error)
                                                        : NULL;
}

static bool summarise(Site *site, const void *request, GError **error)
{
    const DeadSelection *selection = request;
    g_auto(DeadScope) scope = dead_scope(site, selection);
    if (scope.route_ids->len == 0)
        return true;
    g_autoptr(GPtrArray) groups =
        dead_summarise(site->db, scope.route_ids->len == 1 ? numbers_at(scope.route_ids, 0) : -1, &scope.filter, error);
    for (guint i = 0; groups != NULL && i < groups->len; i++) {
        const DeadGroup *group = groups->pdata[i];
        if (!numbers_contain(scope.route_ids, group->route_id))
            continue;
        Result *row = add_row(site, "causes", group->route_id);
        result_set_text(row, "cause", group->cause);
        result_set_int(row, "count", group->count);
        result_set_int(row, "holding_keys", group->holding);
        result_set_age(row, "oldest_age_seconds", group->first_at_us, site->now_us);
        result_set_age(row, "newest_age_seconds", group->last_at_us, site->now_us);
        result_set_time(row, "until", group->last_at_us + 1);
    }
    return groups != NULL;
}

Result *dead_summary(const Task *task, const DeadSelection *selection, GError **error)
{
    return dead_selection_check(task, selection, error) ? task_run(task, summarise, selection, "causes", error) : NULL;
}
