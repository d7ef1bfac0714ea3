#include "store/symptoms.h"

#include "store/alerts.h"
#include "store/lease.h"
#include "store/numbers.h"

static const DbQuery SHARDS = {"SELECT route_id, position_seq, throttled_by,"
                               " (SELECT created_at FROM outbox_log WHERE seq = l.position_seq + 1)"
                               " FROM outbox_lease l ORDER BY route_id, shard"};
static const DbQuery INTAKE = {"SELECT id FROM outbox_message ORDER BY id DESC LIMIT 1"};
static const DbQuery WITHOUT_DEAD = {
    "SELECT route_id FROM outbox_alert a WHERE kind = $1"
    " AND (SELECT 1 FROM outbox_dead d WHERE d.route_id = a.route_id LIMIT 1) IS NULL ORDER BY route_id"};

static void symptoms_clear(void *symptoms)
{
    g_free(((RouteSymptoms *)symptoms)->throttled_by);
}

GArray *symptoms_of_routes(Db *db, int64_t *head, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &SHARDS, NULL, error);
    if (rows == NULL)
        return NULL;
    GArray *routes = g_array_new(false, false, sizeof(RouteSymptoms));
    g_array_set_clear_func(routes, symptoms_clear);
    RouteSymptoms *route = NULL;
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        RouteSymptoms next = {db_rows_int(rows, row, 0), .waiting_since = NEVER};
        int64_t position = db_rows_int(rows, row, 1);
        if (next.route_id == LEASE_SEQUENCER)
            *head = position;
        if (next.route_id <= ROUTE_NONE)
            continue;
        if (route == NULL || route->route_id != next.route_id) {
            g_array_append_val(routes, next);
            route = &g_array_index(routes, RouteSymptoms, routes->len - 1);
        }
        if (route->throttled_by == NULL)
            route->throttled_by = g_strdup(db_rows_text(rows, row, 2));
        /* An entry that is in the archive reads as 0, which is old enough. */
        if (position < *head)
            route->waiting_since = MIN(route->waiting_since, db_rows_int(rows, row, 3));
    }
    return routes;
}

bool symptoms_intake_has_rows(Db *db, bool *has_rows, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &INTAKE, NULL, error);
    *has_rows = rows != NULL && db_rows_count(rows) > 0;
    return rows != NULL;
}

GArray *symptoms_routes_without_dead(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &WITHOUT_DEAD, DB_ARGS(db_int(ALERT_DEAD_LETTERS)), error);
    return rows != NULL ? numbers_of_column(rows, 0) : NULL;
}
