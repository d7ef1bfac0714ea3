#include "store/routes.h"

#include "core/error.h"
#include "store/lease.h"
#include "store/log.h"
#include "store/numbers.h"
#include "store/topics.h"

static const DbQuery ANNOUNCE = {"UPDATE outbox_lease SET version = version + 1 WHERE route_id = -1 AND shard = 0"};
static const DbQuery NEXT_ROUTE_ID = {"SELECT COALESCE(MAX(route_id), 0) + 1 FROM outbox_route"};
static const DbQuery NEXT_FILTER_ID = {"SELECT COALESCE(MAX(filter_id), 0) + 1 FROM outbox_filter"};
static const DbQuery ADD_ROUTE = {"INSERT INTO outbox_route (route_id, name, shards) VALUES ($1, $2, $3)"};
static const DbQuery ADD_SHARD = {"INSERT INTO outbox_lease (route_id, shard, position_seq) VALUES ($1, $2, $3)"};
static const DbQuery RENAME = {"UPDATE outbox_route SET former_name = $2, name = $3 WHERE route_id = $1"};
static const DbQuery SET_FIRST_NAME = {"UPDATE outbox_route SET first_name = $2 WHERE route_id = $1"};
static const DbQuery END_FILTER = {"UPDATE outbox_filter SET last_seq = $2 WHERE route_id = $1 AND last_seq > $2",
                                   .may_scan = true};
static const DbQuery ADD_FILTER = {
    "INSERT INTO outbox_filter (route_id, after_seq, last_seq, filter_id, patterns) VALUES ($1, $2, $3, $4, $5)"};

Catalog *routes_lock(Db *db, int64_t *head, GError **error)
{
    LeaseRow sequencer;
    if (!lease_lock(db, LEASE_SEQUENCER, 0, &sequencer, error))
        return NULL;
    *head = sequencer.position;
    return catalog_load(db, sequencer.version, error);
}

bool routes_announce(Db *db, GError **error)
{
    return db_change(db, &ANNOUNCE, NULL, error) >= 0;
}

bool routes_set_filter(Db *db, int64_t route_id, int64_t after_seq, char *const *patterns, GError **error)
{
    int64_t filter_id = number_read(db, &NEXT_FILTER_ID, NULL, error);
    g_autofree char *lines = g_strjoinv("\n", (char **)patterns);
    const DbArg *args = DB_ARGS(db_int(route_id), db_int(after_seq), db_int(NEVER), db_int(filter_id), db_text(lines));
    return filter_id > 0 && db_change(db, &END_FILTER, args, error) >= 0 &&
           db_change(db, &ADD_FILTER, args, error) >= 0 && topics_add_filter(db, filter_id, patterns, error);
}

bool routes_add_shards(Db *db, int64_t route_id, int64_t shards, int64_t position, GError **error)
{
    for (int64_t shard = 0; shard < shards; shard++) {
        if (db_change(db, &ADD_SHARD, DB_ARGS(db_int(route_id), db_int(shard), db_int(position)), error) < 0)
            return false;
    }
    return true;
}

typedef struct {
    const Config *config;
    const char *database;
    bool revive;
    int64_t head;
    bool changed;
} Registration;

/* Only a rewind asks the inbox whether it still knows the messages that the dropped route delivered. */
static bool may_repeat_effects(const Config *config, const StoredRoute *dropped)
{
    return dropped != NULL && (dropped->first_name != NULL || config->retention.inbox_us != NEVER);
}

/* `dropped` is the route that had its name before, or NULL. */
static bool add_route(Db *db, Registration *registration, const RouteConfig *route, const StoredRoute *dropped,
                      GError **error)
{
    registration->changed = true;
    int64_t position = registration->head;
    if (route->start_us != ROUTE_START_HEAD &&
        !log_position_at(db, route->start_us, registration->head, &position, error))
        return false;
    if (position < registration->head && may_repeat_effects(registration->config, dropped))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "route %s was dropped, and from its \"start\" messages could take effect twice\n"
                           "hint: take out \"start\", and then use `outboxd route rewind`, which checks the inbox",
                           route->name);
    int64_t id = number_read(db, &NEXT_ROUTE_ID, NULL, error);
    return id > 0 &&
           db_change(db, &ADD_ROUTE, DB_ARGS(db_int(id), db_text(route->name), db_int(route->shards)), error) >= 0 &&
           routes_add_shards(db, id, route->shards, position, error) &&
           routes_set_filter(db, id, position, route->topics, error);
}

static bool widen(Db *db, Registration *registration, const StoredRoute *stored, char **wanted, GError **error)
{
    char **current = g_array_index(stored->filters, Filter, stored->filters->len - 1).patterns;
    if (g_strv_contains((const char *const *)current, "#"))
        return true;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)current);
    for (; *wanted != NULL; wanted++) {
        if (!g_strv_contains((const char *const *)current, *wanted))
            g_strv_builder_add(builder, *wanted);
    }
    g_auto(GStrv) both = g_strv_builder_end(builder);
    if (g_strv_length(both) == g_strv_length(current))
        return true;
    registration->changed = true;
    return routes_set_filter(db, stored->id, registration->head, both, error);
}

static bool is_live(const StoredRoute *route)
{
    return route != NULL && !route->dropped;
}

static bool register_route(Db *db, Registration *registration, const Catalog *catalog, const RouteConfig *route,
                           GError **error)
{
    const StoredRoute *stored = catalog_route_named(catalog, route->name);
    if (stored != NULL && stored->dropped && !registration->revive)
        return true;
    /* A config that has both names means two routes. */
    if (is_live(stored) && !g_str_equal(stored->name, route->name) &&
        config_route(registration->config, stored->name) != NULL)
        stored = NULL;

    const StoredRoute *old = route->renamed_from != NULL ? catalog_route_named(catalog, route->renamed_from) : NULL;
    if (is_live(old) && g_str_equal(old->name, route->renamed_from) && (!is_live(stored) || stored == old)) {
        stored = old;
        registration->changed = true;
        if (db_change(db, &RENAME, DB_ARGS(db_int(old->id), db_text(old->name), db_text(route->name)), error) < 0)
            return false;
    }
    return is_live(stored) ? widen(db, registration, stored, route->topics, error)
                           : add_route(db, registration, route, stored, error);
}

/* A quick `--db --to` beside a real deployment would copy all of its traffic, and leave a route that nobody serves. */
static bool refuse_other_routes(const Config *config, const Catalog *catalog, GError **error)
{
    for (guint i = 0; config->from_urls && config->routes->len > 0 && i < catalog->routes->len; i++) {
        const StoredRoute *stored = catalog->routes->pdata[i];
        if (!stored->dropped && config_route(config, stored->name) == NULL) {
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "--to is refused, because this database has other routes, such as \"%s\"\n"
                               "hint: add the destination to their config file, and run with --config",
                               stored->name);
        }
    }
    return true;
}

/* One that is added again goes on as it was. One that takes the name of a renamed route is not that route. */
static char *choose_first_name(const Catalog *catalog, const StoredRoute *route)
{
    const char *inherited = NULL;
    bool taken = false;
    for (guint i = 0; i < catalog->routes->len; i++) {
        const StoredRoute *other = catalog->routes->pdata[i];
        if (other->dropped && other->first_name != NULL && g_str_equal(other->name, route->name))
            inherited = other->first_name;
        taken |= g_strcmp0(other->first_name, route->name) == 0;
    }
    for (guint i = 0; i < catalog->routes->len; i++) {
        const StoredRoute *other = catalog->routes->pdata[i];
        if (!other->dropped && other->first_name == inherited)
            inherited = NULL;
    }
    if (inherited != NULL)
        return g_strdup(inherited);
    return taken ? g_strdup_printf("%s#%" G_GINT64_FORMAT, route->name, route->id) : g_strdup(route->name);
}

static bool give_first_names(Db *db, Registration *registration, GError **error)
{
    g_autoptr(Catalog) catalog = NULL;
    for (guint i = 0; i < registration->config->routes->len; i++) {
        const RouteConfig *route = registration->config->routes->pdata[i];
        if (route->sql == NULL || !g_strv_contains((const char *const *)route->from, registration->database))
            continue;
        if (catalog == NULL && (catalog = catalog_load(db, 0, error)) == NULL)
            return false;
        const StoredRoute *stored = catalog_route_named(catalog, route->name);
        if (!is_live(stored) || stored->first_name != NULL)
            continue;
        registration->changed = true;
        g_autofree char *name = choose_first_name(catalog, stored);
        if (db_change(db, &SET_FIRST_NAME, DB_ARGS(db_int(stored->id), db_text(name)), error) < 0)
            return false;
    }
    return true;
}

static bool register_all(Db *db, void *data, GError **error)
{
    Registration *registration = data;
    registration->changed = false;
    g_autoptr(Catalog) catalog = routes_lock(db, &registration->head, error);
    if (catalog == NULL || !refuse_other_routes(registration->config, catalog, error))
        return false;
    for (guint i = 0; i < registration->config->routes->len; i++) {
        const RouteConfig *route = registration->config->routes->pdata[i];
        if (g_strv_contains((const char *const *)route->from, registration->database) &&
            !register_route(db, registration, catalog, route, error))
            return false;
    }
    return give_first_names(db, registration, error) && (!registration->changed || routes_announce(db, error));
}

bool routes_register(Db *db, const Config *config, const char *database, bool revive, GError **error)
{
    return db_transact(db, register_all, &(Registration){config, database, revive}, error);
}
