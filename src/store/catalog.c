#include "store/catalog.h"

#include <inttypes.h>

#include "core/topic.h"
#include "store/lease.h"

static const DbQuery ROUTES = {
    "SELECT r.route_id, r.name, r.former_name, r.shards, r.paused, r.dropped,"
    " f.filter_id, f.after_seq, f.last_seq, f.patterns, r.first_name, r.repeats_to"
    " FROM outbox_route r LEFT JOIN outbox_filter f ON f.route_id = r.route_id ORDER BY r.route_id, f.filter_id",
    .may_scan = true};

static void filter_clear(void *filter)
{
    g_strfreev(((Filter *)filter)->patterns);
}

static void stored_route_free(void *data)
{
    StoredRoute *route = data;
    g_free(route->name);
    g_free(route->former_name);
    g_array_unref(route->filters);
    g_free(route);
}

static StoredRoute *stored_route_new(const DbRows *rows, size_t row)
{
    StoredRoute *route = g_new(StoredRoute, 1);
    *route = (StoredRoute){
        .id = db_rows_int(rows, row, 0),
        .name = g_strdup(db_rows_text(rows, row, 1)),
        .former_name = g_strdup(db_rows_text(rows, row, 2)),
        .first_name = g_intern_string(db_rows_text(rows, row, 10)),
        .repeats_to = db_rows_int(rows, row, 11),
        .shards = db_rows_int(rows, row, 3),
        .paused = db_rows_int(rows, row, 4) != 0,
        .dropped = db_rows_int(rows, row, 5) != 0,
        .filters = g_array_new(false, false, sizeof(Filter)),
    };
    g_array_set_clear_func(route->filters, filter_clear);
    return route;
}

Catalog *catalog_load(Db *db, int64_t version, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &ROUTES, NULL, error);
    if (rows == NULL)
        return NULL;
    Catalog *catalog = g_atomic_rc_box_new(Catalog);
    *catalog = (Catalog){version, g_ptr_array_new_with_free_func(stored_route_free)};
    StoredRoute *route = NULL;
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if (route == NULL || route->id != db_rows_int(rows, row, 0)) {
            route = stored_route_new(rows, row);
            g_ptr_array_add(catalog->routes, route);
        }
        if (db_rows_is_null(rows, row, 6) || route->dropped)
            continue;
        Filter filter = {db_rows_int(rows, row, 6), db_rows_int(rows, row, 7), db_rows_int(rows, row, 8),
                         g_strsplit(db_rows_text(rows, row, 9), "\n", -1)};
        g_array_append_val(route->filters, filter);
    }
    return catalog;
}

Catalog *catalog_ref(Catalog *catalog)
{
    return g_atomic_rc_box_acquire(catalog);
}

static void catalog_clear(void *catalog)
{
    g_ptr_array_unref(((Catalog *)catalog)->routes);
}

void catalog_unref(Catalog *catalog)
{
    g_atomic_rc_box_release_full(catalog, catalog_clear);
}

static int compare_id_to_route(const void *id, const void *route)
{
    int64_t a = *(const int64_t *)id;
    int64_t b = (*(StoredRoute *const *)route)->id;
    return (a > b) - (a < b);
}

static const StoredRoute *find_route(const Catalog *catalog, int64_t route_id)
{
    if (catalog->routes->len == 0)
        return NULL;
    StoredRoute **found =
        bsearch(&route_id, catalog->routes->pdata, catalog->routes->len, sizeof(void *), compare_id_to_route);
    return found != NULL ? *found : NULL;
}

const StoredRoute *catalog_route(const Catalog *catalog, int64_t route_id)
{
    const StoredRoute *route = find_route(catalog, route_id);
    return route != NULL && !route->dropped ? route : NULL;
}

const char *catalog_route_name(const Catalog *catalog, int64_t route_id)
{
    const StoredRoute *route = find_route(catalog, route_id);
    return route != NULL ? route->name : NULL;
}

char *catalog_lease_name(const Catalog *catalog, int64_t route_id, int64_t shard)
{
    if (route_id == LEASE_SEQUENCER)
        return g_strdup("sequencer");
    if (route_id == LEASE_ARCHIVER)
        return g_strdup("archiver");
    const StoredRoute *route = catalog_route(catalog, route_id);
    return route != NULL ? g_strdup_printf("%s/%" PRId64, route->name, shard) : NULL;
}

const StoredRoute *catalog_route_named(const Catalog *catalog, const char *name)
{
    const StoredRoute *best = NULL;
    int best_rank = 0;
    for (guint i = 0; i < catalog->routes->len; i++) {
        const StoredRoute *route = catalog->routes->pdata[i];
        int rank = g_str_equal(route->name, name) ? 2 : g_strcmp0(route->former_name, name) == 0;
        if (rank > 0 && !route->dropped)
            rank += 2;
        if (rank > 0 && rank >= best_rank) {
            best = route;
            best_rank = rank;
        }
    }
    return best;
}

const Filter *stored_route_filter(const StoredRoute *route, int64_t seq)
{
    for (guint i = route->filters->len; i-- > 0;) {
        const Filter *filter = &g_array_index(route->filters, Filter, i);
        if (seq > filter->after_seq && seq <= filter->last_seq)
            return filter;
    }
    return NULL;
}

bool stored_route_takes(const StoredRoute *route, int64_t seq, const char *topic)
{
    const Filter *filter = stored_route_filter(route, seq);
    return filter != NULL && topic[0] != '\0' && topic_matches_any(filter->patterns, topic);
}

bool catalog_takes(const Catalog *catalog, const char *topic)
{
    for (guint i = 0; i < catalog->routes->len; i++) {
        if (stored_route_takes(catalog->routes->pdata[i], NEVER, topic))
            return true;
    }
    return false;
}
