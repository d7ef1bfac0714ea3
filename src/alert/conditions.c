#include "alert/conditions.h"

#include "core/timestamp.h"
#include "store/half_queues.h"
#include "store/lease.h"
#include "store/report.h"
#include "store/symptoms.h"
#include "store/transactions.h"

/* For a route that was resumed, rewound or just started to catch up in. */
#define BACKLOG_GRACE_US MINUTE

struct Conditions {
    GHashTable *since; /* kind and route -> monotonic time; only what the last look saw */
    int64_t head;
    int64_t instances;
};

typedef struct {
    Conditions *conditions;
    Db *db;
    const Surroundings *around;
    int64_t monotonic_us;
    GHashTable *since;
    GArray *findings;
    Report *report; /* once it was needed */
} Look;

Conditions *conditions_new(void)
{
    Conditions *conditions = g_new0(Conditions, 1);
    conditions->since = g_hash_table_new(NULL, NULL);
    return conditions;
}

void conditions_free(Conditions *conditions)
{
    g_hash_table_unref(conditions->since);
    g_free(conditions);
}

void conditions_reset(Conditions *conditions)
{
    g_hash_table_remove_all(conditions->since);
}

int64_t conditions_instances(const Conditions *conditions)
{
    return MAX(conditions->instances, 1);
}

static void *key_of(AlertKind kind, int64_t route_id)
{
    return GSIZE_TO_POINTER(route_id * ALERT_KINDS + kind);
}

/* Notes the trouble, and says whether every look has seen it for that long. */
static bool has_lasted(Look *look, AlertKind kind, int64_t route_id, int64_t duration_us)
{
    int64_t since_us = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(look->conditions->since, key_of(kind, route_id)));
    if (since_us == 0)
        since_us = look->monotonic_us;
    g_hash_table_insert(look->since, key_of(kind, route_id), GSIZE_TO_POINTER(since_us));
    return look->monotonic_us - since_us >= duration_us;
}

static void find(Look *look, AlertKind kind, int64_t route_id, bool sure, const char *cause)
{
    Finding finding = {kind, route_id, sure ? SIGHT_PRESENT : SIGHT_UNSURE, g_strdup(cause)};
    g_array_append_val(look->findings, finding);
}

static bool fires(const Look *look, AlertKind kind, int64_t route_id)
{
    for (guint i = 0; i < look->around->alerts->len; i++) {
        const Alert *alert = look->around->alerts->pdata[i];
        if (alert->kind == kind && alert->route_id == route_id)
            return alert->state.firing;
    }
    return false;
}

/* The entry past a route's position may not be one that it takes, so the figure of `status` has the last word. */
static bool confirm_backlog(Look *look, int64_t route_id, bool *old, GError **error)
{
    if (look->report == NULL && (look->report = report_read(look->db, error)) == NULL)
        return false;
    *old = false;
    for (guint i = 0; i < look->report->routes->len; i++) {
        const RouteFigures *figures = &g_array_index(look->report->routes, RouteFigures, i);
        if (figures->route->id == route_id)
            *old = figures->oldest_at_us <= look->report->now_us - look->around->after->backlog_us;
    }
    /* That reads many rows, so a whole grace period passes before it is asked again. */
    if (!*old)
        g_hash_table_remove(look->since, key_of(ALERT_BACKLOG, route_id));
    return true;
}

static bool look_at_backlog(Look *look, const StoredRoute *route, int64_t waiting_since_us, GError **error)
{
    int64_t limit_us = look->around->after->backlog_us;
    if (waiting_since_us > look->around->now_us - limit_us)
        return true;
    bool old = !route->paused && has_lasted(look, ALERT_BACKLOG, route->id, MIN(limit_us, BACKLOG_GRACE_US));
    if (old && !fires(look, ALERT_BACKLOG, route->id) && !confirm_backlog(look, route->id, &old, error))
        return false;
    g_autofree char *limit = duration_format(limit_us);
    g_autofree char *cause = g_strconcat("the oldest for more than ", limit, NULL);
    find(look, ALERT_BACKLOG, route->id, old, cause);
    return true;
}

/* The intake is read only while the head stands still: with many rows moving, a scan of it is slow. */
static bool look_at_sequencer(Look *look, int64_t head, GError **error)
{
    bool stuck = false;
    if (head == look->conditions->head && !symptoms_intake_has_rows(look->db, &stuck, error))
        return false;
    bool first_look = look->conditions->instances == 0;
    look->conditions->head = head;
    int64_t limit_us = look->around->after->stalled_sequencer_us;
    if (stuck || first_look)
        find(look, ALERT_STALLED_SEQUENCER, ROUTE_NONE,
             stuck && has_lasted(look, ALERT_STALLED_SEQUENCER, ROUTE_NONE, limit_us), "");
    return true;
}

static bool look_at_routes(Look *look, GError **error)
{
    int64_t head = 0;
    g_autoptr(GArray) routes = symptoms_of_routes(look->db, &head, error);
    for (guint i = 0; routes != NULL && i < routes->len; i++) {
        const RouteSymptoms *symptoms = &g_array_index(routes, RouteSymptoms, i);
        const StoredRoute *route = catalog_route(look->around->catalog, symptoms->route_id);
        if (route == NULL)
            continue;
        if (symptoms->throttled_by != NULL)
            find(look, ALERT_THROTTLED_ROUTE, route->id, !route->paused, symptoms->throttled_by);
        if (!look_at_backlog(look, route, symptoms->waiting_since, error))
            return false;
    }
    return routes != NULL && look_at_sequencer(look, head, error);
}

/* Checks fall behind when no instance has theirs in its config. They get the same grace as a route. */
static bool look_at_halves(Look *look, GError **error)
{
    g_autoptr(GArray) unanswered = half_queues(look->db, HALF_UNANSWERED, error);
    g_autoptr(GArray) reserved = unanswered != NULL ? half_queues(look->db, HALF_RESERVED, error) : NULL;
    if (reserved == NULL)
        return false;
    if (unanswered->len > 0) {
        g_autofree char *cause =
            g_strdup_printf("check %s gave no verdict", g_array_index(unanswered, HalfQueue, 0).checker);
        find(look, ALERT_UNDECIDED_HALF, ROUTE_NONE, true, cause);
        return true;
    }
    int64_t limit_us = look->around->after->backlog_us;
    for (guint i = 0; i < reserved->len; i++) {
        const HalfQueue *queue = &g_array_index(reserved, HalfQueue, i);
        if (queue->overdue_us < limit_us)
            continue;
        g_autofree char *cause = g_strdup_printf("check %s is far behind, or in no config", queue->checker);
        find(look, ALERT_UNDECIDED_HALF, ROUTE_NONE,
             has_lasted(look, ALERT_UNDECIDED_HALF, ROUTE_NONE, MIN(limit_us, BACKLOG_GRACE_US)), cause);
        break;
    }
    return true;
}

static bool look_at_instances(Look *look, GError **error)
{
    int64_t now_us = 0;
    g_autoptr(GArray) instances = instance_list(look->db, &now_us, error);
    if (instances == NULL)
        return false;
    look->conditions->instances = MAX(instances->len, 1);
    g_autoptr(GHashTable) served = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < instances->len; i++) {
        g_autofree char **names = g_strsplit(g_array_index(instances, Instance, i).routes, "\n", -1);
        for (char **name = names; *name != NULL; name++)
            g_hash_table_add(served, *name);
    }
    const GPtrArray *routes = look->around->catalog->routes;
    for (guint i = 0; i < routes->len; i++) {
        const StoredRoute *route = routes->pdata[i];
        if (route->dropped || g_hash_table_contains(served, route->name) ||
            (route->former_name != NULL && g_hash_table_contains(served, route->former_name) &&
             catalog_route_named(look->around->catalog, route->former_name) == route))
            continue;
        find(look, ALERT_UNSERVED_ROUTE, route->id,
             has_lasted(look, ALERT_UNSERVED_ROUTE, route->id, look->around->after->unserved_route_us), "");
    }
    return true;
}

static bool look_at_transactions(Look *look, GError **error)
{
    int64_t limit_us = look->around->after->transaction_in_doubt_us;
    int64_t count = limit_us != NEVER ? txn_log_count_unfinished(look->db, limit_us, error) : 0;
    if (count > 0)
        find(look, ALERT_TRANSACTION_IN_DOUBT, ROUTE_NONE, true, "");
    return count >= 0;
}

static void finding_clear(void *finding)
{
    g_free(((Finding *)finding)->cause);
}

GArray *conditions_look(Conditions *conditions, Db *db, const Surroundings *surroundings, GError **error)
{
    g_autoptr(GArray) findings = g_array_new(false, false, sizeof(Finding));
    g_array_set_clear_func(findings, finding_clear);
    Look look = {conditions, db, surroundings, g_get_monotonic_time(), g_hash_table_new(NULL, NULL), findings};
    bool looked = look_at_routes(&look, error) && look_at_halves(&look, error) && look_at_instances(&look, error) &&
                  look_at_transactions(&look, error);
    g_clear_pointer(&look.report, report_free);
    g_hash_table_unref(conditions->since);
    conditions->since = look.since;
    return looked ? g_steal_pointer(&findings) : NULL;
}
