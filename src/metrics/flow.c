#include "metrics/flow.h"

#include "store/passage.h"

typedef struct {
    const StoredRoute *route;
    int64_t position_sum; /* of its shards */
    int64_t exceptions;
} Progress;

/* By the route's name, which the report owns. */
static GHashTable *progress_of(const Report *report)
{
    GHashTable *routes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; report != NULL && i < report->routes->len; i++) {
        const RouteFigures *figures = &g_array_index(report->routes, RouteFigures, i);
        Progress progress = {figures->route, 0, figures->retrying.count + figures->dead.count};
        g_hash_table_insert(routes, figures->route->name, g_memdup2(&progress, sizeof progress));
    }
    for (guint i = 0; report != NULL && i < report->leases->len; i++) {
        const ReportedLease *lease = &g_array_index(report->leases, ReportedLease, i);
        const StoredRoute *route = catalog_route(report->catalog, lease->route_id);
        if (route != NULL)
            ((Progress *)g_hash_table_lookup(routes, route->name))->position_sum += lease->position;
    }
    return routes;
}

/* Not across a rewind or resharding, or if the name has gone to another route. */
static bool are_comparable(const Progress *before, const Progress *now)
{
    return before != NULL && now != NULL && before->route->id == now->route->id &&
           before->route->shards == now->route->shards && before->position_sum <= now->position_sum;
}

bool flow_set_rates(Db *db, const Report *earlier, const Report *report, Result *entry, GError **error)
{
    g_autoptr(GHashTable) all_before =
        progress_of(earlier != NULL && earlier->now_us < report->now_us ? earlier : NULL);
    g_autoptr(GHashTable) all_now = progress_of(report);
    g_autoptr(Passage) passage = passage_new();
    const Result *routes = json_object_object_get(entry, "routes");
    for (size_t i = 0; i < json_object_array_length(routes); i++) {
        Result *route = json_object_array_get_idx(routes, i);
        const Progress *before = g_hash_table_lookup(all_before, result_get_text(route, "route"));
        const Progress *now = g_hash_table_lookup(all_now, result_get_text(route, "route"));
        json_object_object_add(route, "rate", NULL);
        if (earlier == NULL || !are_comparable(before, now))
            continue;
        int64_t shards = now->route->shards;
        double passed = 0;
        if (!passage_count(passage, db, now->route, before->position_sum / shards, now->position_sum / shards, &passed,
                           error))
            return false;
        double ended = MAX(passed - (double)(now->exceptions - before->exceptions), 0);
        double rate = ended * SECOND / (double)(report->now_us - earlier->now_us);
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        json_object_object_add(route, "rate",
                               json_object_new_double_s(rate, g_ascii_formatd(text, sizeof text, "%.2f", rate)));
    }
    return true;
}
