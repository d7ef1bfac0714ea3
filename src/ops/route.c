#include "ops/route.h"

#include "core/error.h"
#include "core/suggest.h"
#include "core/timestamp.h"
#include "store/inbox_retention.h"
#include "store/log.h"
#include "store/removal.h"
#include "store/report.h"
#include "store/route_edit.h"
#include "store/trace.h"

typedef struct {
    const char *name;
    bool paused;
    const char *to;
    int64_t to_us; /* if `to` is a time; else NEVER */
} Request;

static Result *add_route(const Site *site, const char *name)
{
    Result *row = result_add_object(site_list(site, "routes"));
    result_set_text(row, "database", site->name);
    result_set_text(row, "route", name);
    return row;
}

static Result *run(const Task *task, SiteWork work, const Request *request, GError **error)
{
    return task_check_route(task, request->name, false, error) ? task_run(task, work, request, "routes", error) : NULL;
}

static bool pause_there(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    const StoredRoute *route = site_route(site, request->name);
    if (route == NULL)
        return true;
    if (!site->task->dry_run && !route_edit_pause(site->db, route->id, request->paused, error))
        return false;
    Result *row = add_route(site, route->name);
    result_set_bool(row, "paused", request->paused);
    result_set_bool(row, "changed", route->paused != request->paused);
    return true;
}

Result *route_pause(const Task *task, const char *name, bool paused, GError **error)
{
    return run(task, pause_there, &(Request){name, paused}, error);
}

static void set_topics(Result *row, const char *key, char *const *patterns)
{
    for (Result *list = result_set_list(row, key); *patterns != NULL; patterns++)
        json_object_array_add(list, result_text(*patterns));
}

static bool apply_there(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    const RouteConfig *config = config_route(site->task->config, request->name);
    const StoredRoute *route = site_route(site, request->name);
    if (route == NULL || !g_strv_contains((const char *const *)config->from, site->name))
        return true;
    if (!site->task->dry_run && !route_edit_apply(site->db, route->id, config, error))
        return false;
    Result *row = add_route(site, route->name);
    set_topics(row, "former_topics", g_array_index(route->filters, Filter, route->filters->len - 1).patterns);
    set_topics(row, "topics", config->topics);
    result_set_int(row, "former_shards", route->shards);
    result_set_int(row, "shards", config->shards);
    result_set_bool(row, "changed", !route_edit_filter_is(route, config->topics) || route->shards != config->shards);
    return true;
}

Result *route_apply(const Task *task, const char *name, GError **error)
{
    if (config_route(task->config, name) == NULL) {
        outbox_fail(error, OUTBOX_ERROR_UNKNOWN_NAME,
                    "the config has no route \"%s\"\nhint: give the config file that has it, with --config",
                    suggest_shown(name));
        return NULL;
    }
    return run(task, apply_there, &(Request){name}, error);
}

static bool refuse_deleted(const char *to, GError **error)
{
    return outbox_fail(error, OUTBOX_ERROR_REFUSED,
                       "cannot rewind to %s: retention.archive has deleted that part of the archive\n"
                       "hint: \"earliest\" goes back to the oldest message that is kept",
                       to);
}

/* The position becomes NEVER if the message is not in this database, and past every route's while in the intake. */
static bool position_of_id(const Site *site, const char *id, int64_t *position, GError **error)
{
    MessageOrigin origin;
    message_id_parse(site->installation, id, &origin);
    g_autoptr(DbRows) rows = trace_message(site->db, origin, error);
    *position = NEVER;
    if (rows == NULL || db_rows_count(rows) == 0)
        return rows != NULL;
    int64_t place = db_rows_int(rows, 0, TRACE_PLACE);
    *position = place == PLACE_INTAKE ? NEVER - 1 : db_rows_int(rows, 0, TRACE_SEQ) - 1;
    return place <= PLACE_ARCHIVE || refuse_deleted(id, error);
}

static bool position_of(const Site *site, const Request *request, int64_t *position, GError **error)
{
    if (g_str_equal(request->to, "earliest"))
        return log_position_at(site->db, ROUTE_START_EARLIEST, site->head, position, error);
    if (request->to_us == NEVER)
        return position_of_id(site, request->to, position, error);
    /* Unless the entry before it is kept too, there may have been deleted ones after that time. */
    LogAnchor before;
    return log_position_at(site->db, request->to_us, site->head, position, error) &&
           log_anchor_read(site->db, *position, &before, error) &&
           (*position == 0 || before.logged_at_us != 0 || refuse_deleted(request->to, error));
}

static bool highest_position(const Site *site, int64_t route_id, int64_t *highest, GError **error)
{
    g_autoptr(DbRows) rows = trace_progress(site->db, error);
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
        if (db_rows_int(rows, row, PROGRESS_ROUTE_ID) == route_id)
            *highest = MAX(*highest, db_rows_int(rows, row, PROGRESS_POSITION));
    }
    return rows != NULL;
}

/* The latest time of which an inbox may know nothing any more: by the setting, or by what has been deleted. */
static bool inbox_horizon(const Site *site, const StoredRoute *route, int64_t *horizon_us, GError **error)
{
    const Config *config = site->task->config;
    const RouteConfig *configured = config_route(config, route->name);
    if (configured == NULL && route->first_name != NULL)
        return outbox_fail(error, OUTBOX_ERROR_REFUSED,
                           "route %s has a sql sink, whose inbox must be asked how far back it goes\n"
                           "hint: give the config file that has the route, with --config",
                           route->name);
    *horizon_us = 0;
    if (configured != NULL && configured->sql != NULL) {
        const DatabaseConfig *target = config_database(config, configured->sql->database);
        g_autoptr(Db) db = databases_open(target, DB_OPEN_EXISTING, error);
        if (db == NULL || !inbox_forgotten_to(db, horizon_us, error)) {
            g_prefix_error(error, "asking the inbox of database %s how far back it goes: ", target->name);
            return false;
        }
    }
    if (config->retention.inbox_us != NEVER)
        *horizon_us = MAX(*horizon_us, site->now_us - config->retention.inbox_us);
    return true;
}

/* A message reaches an inbox after it was logged. */
static bool check_inbox(const Site *site, const StoredRoute *route, const char *to, int64_t position, GError **error)
{
    int64_t horizon_us = 0;
    LogAnchor first;
    if (!inbox_horizon(site, route, &horizon_us, error) || !log_anchor_read(site->db, position + 1, &first, error))
        return false;
    if (first.logged_at_us == 0 || first.logged_at_us > horizon_us)
        return true;
    g_autofree char *horizon = timestamp_format(horizon_us);
    return outbox_fail(error, OUTBOX_ERROR_REFUSED,
                       "cannot rewind to %s: under retention.inbox, messages from before %s could take effect twice\n"
                       "hint: rewind to a later time",
                       to, horizon);
}

static bool rewind_there(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    const StoredRoute *route = site_route(site, request->name);
    if (route == NULL)
        return true;
    Rewind rewind = {route->id};
    int64_t reached = 0;
    if (!position_of(site, request, &rewind.position, error) || !highest_position(site, route->id, &reached, error))
        return false;
    if (rewind.position == NEVER)
        return true;
    if (rewind.position > reached)
        return outbox_fail(error, OUTBOX_ERROR_REFUSED, "cannot rewind to %s: route %s has not come that far yet",
                           request->to, route->name);
    if (!check_inbox(site, route, request->to, rewind.position, error))
        return false;
    while (!site->task->dry_run && !rewind.done) {
        if (!site_rest(site, "history rows cleared", rewind.forgotten, error) ||
            !route_edit_rewind_step(site->db, &rewind, error))
            return false;
    }
    result_set_int(add_route(site, route->name), "entries", reached - rewind.position);
    return true;
}

static bool read_target(Request *request, GError **error)
{
    request->to_us = NEVER;
    if (g_str_equal(request->to, "earliest") || task_check_id(request->to, NULL))
        return true;
    if (!timestamp_parse_from(request->to, g_get_real_time(), &request->to_us))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "\"%s\" is not a time, a message id or \"earliest\"\n"
                           "hint: write a time with its zone, as in " TIMESTAMP_EXAMPLES ", or from now, as in -2h",
                           suggest_shown_time(request->to));
    return request->to_us <= g_get_real_time() ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "cannot rewind to %s: it is in the future", request->to);
}

Result *route_rewind(const Task *task, const char *name, const char *to, GError **error)
{
    Request request = {name, .to = to};
    Task trial = *task;
    trial.dry_run = true;
    g_autoptr(Result) result = read_target(&request, error) ? run(&trial, rewind_there, &request, error) : NULL;
    if (result == NULL || !databases_succeeded(result, error))
        return NULL;
    if (json_object_array_length(json_object_object_get(result, "routes")) == 0) {
        outbox_fail(error, OUTBOX_ERROR_MISSING, "no database of route %s has a message with the id %s", name, to);
        return NULL;
    }
    return task->dry_run ? g_steal_pointer(&result) : task_run(task, rewind_there, &request, "routes", error);
}

static bool drop_counting(Site *site, const StoredRoute *route, GError **error)
{
    g_autoptr(Report) report = report_read(site->db, error);
    if (report == NULL || (!site->task->dry_run && !route_edit_drop(site->db, route->id, error)))
        return false;
    for (guint i = 0; i < report->routes->len; i++) {
        const RouteFigures *figures = &g_array_index(report->routes, RouteFigures, i);
        if (figures->route->id != route->id)
            continue;
        Result *row = add_route(site, route->name);
        result_set_int(row, "abandoned", figures->backlog.count + figures->retrying.count + figures->dead.count);
        result_set_int(row, "dead", figures->dead.count);
        Result *estimated = result_set_list(row, "estimated");
        if (figures->backlog.estimated || figures->retrying.estimated || figures->dead.estimated)
            json_object_array_add(estimated, result_text("abandoned"));
        if (figures->dead.estimated)
            json_object_array_add(estimated, result_text("dead"));
    }
    return true;
}

static bool purge(Site *site, int64_t route_id, GError **error)
{
    static const char *const TABLES[] = {"outbox_retry", "outbox_dead", "outbox_history"};
    int64_t total = 0;
    for (size_t table = 0; table < G_N_ELEMENTS(TABLES); table++) {
        for (int64_t rows = 1; rows > 0;) {
            rows = removal_purge(site->db, TABLES[table], route_id, NEVER, error);
            if (rows < 0 || !site_rest(site, "rows deleted", total += rows, error))
                return false;
        }
    }
    return true;
}

/* Routes of that name which were dropped before may have rows left, if that was interrupted. */
static bool drop_there(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    for (guint i = 0; i < site->catalog->routes->len; i++) {
        const StoredRoute *route = site->catalog->routes->pdata[i];
        if (g_str_equal(route->name, request->name) && ((!route->dropped && !drop_counting(site, route, error)) ||
                                                        (!site->task->dry_run && !purge(site, route->id, error))))
            return false;
    }
    return true;
}

Result *route_drop(const Task *task, const char *name, GError **error)
{
    if (!task_check_route(task, name, true, error))
        return NULL;
    Result *result = task_run(task, drop_there, &(Request){name}, "routes", error);
    if (result != NULL)
        result_set_bool(result, "in_config", config_route(task->config, name) != NULL);
    return result;
}
