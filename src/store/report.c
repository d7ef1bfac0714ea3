#include "store/report.h"

#include "store/lease.h"
#include "store/report_counts.h"

#define INTAKE_EXACT_ROWS 50000

static const DbQuery INSTANCES = {"SELECT instance_id, name, leaving, started_at FROM outbox_instance"
                                  " WHERE expires_at > {now} ORDER BY started_at, instance_id",
                                  .may_scan = true};
static const DbQuery LEASES = {
    "SELECT route_id, shard, owner_id, position_seq, throttled_by FROM outbox_lease ORDER BY route_id, shard"};
static const DbQuery INTAKE = {
    "SELECT {now}, (SELECT COUNT(*) FROM (SELECT id FROM outbox_message ORDER BY id LIMIT $1) first_rows),"
    " (SELECT {intake_created_at} FROM outbox_message ORDER BY id LIMIT 1)"};
/* From the row after those that were counted, so that an old straggler does not stretch the range. */
static const DbQuery INTAKE_REST = {"SELECT (SELECT MAX(id) FROM outbox_message) - id + 1"
                                    " FROM (SELECT id FROM outbox_message ORDER BY id LIMIT 1 OFFSET $1) next_row"};

static void instance_clear(void *instance)
{
    g_free(((ReportedInstance *)instance)->name);
}

static void lease_clear(void *lease)
{
    g_free(((ReportedLease *)lease)->throttled_by);
}

void report_free(Report *report)
{
    g_clear_pointer(&report->catalog, catalog_unref);
    g_array_unref(report->instances);
    g_array_unref(report->leases);
    g_array_unref(report->routes);
    g_free(report);
}

static bool read_instances(Db *db, Report *report, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &INSTANCES, NULL, error);
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
        ReportedInstance instance = {db_rows_int(rows, row, 0), g_strdup(db_rows_text(rows, row, 1)),
                                     db_rows_int(rows, row, 2) != 0, db_rows_int(rows, row, 3)};
        g_array_append_val(report->instances, instance);
    }
    return rows != NULL;
}

static const ReportedInstance *find_instance(const Report *report, int64_t id)
{
    for (size_t i = 0; i < report->instances->len; i++) {
        if (g_array_index(report->instances, ReportedInstance, i).id == id)
            return &g_array_index(report->instances, ReportedInstance, i);
    }
    return NULL;
}

/* One statement gives the head and every position, so none is past it. */
static bool read_leases(Db *db, Report *report, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &LEASES, NULL, error);
    RouteFigures *figures = NULL;
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
        ReportedLease lease = {db_rows_int(rows, row, 0), db_rows_int(rows, row, 1),
                               find_instance(report, db_rows_int(rows, row, 2)), db_rows_int(rows, row, 3),
                               g_strdup(db_rows_text(rows, row, 4))};
        g_array_append_val(report->leases, lease);
        if (lease.route_id == LEASE_SEQUENCER)
            report->head = lease.position;
        const StoredRoute *route = catalog_route(report->catalog, lease.route_id);
        if (route == NULL)
            continue;
        if (figures == NULL || figures->route != route) {
            RouteFigures first = {route, lease.position, .oldest_at_us = NEVER};
            g_array_append_val(report->routes, first);
            figures = &g_array_index(report->routes, RouteFigures, report->routes->len - 1);
        }
        figures->position = MIN(figures->position, lease.position);
    }
    return rows != NULL;
}

static bool read_intake(Db *db, Report *report, GError **error)
{
    g_autoptr(DbRows) first = db_run(db, &INTAKE, DB_ARGS(db_int(INTAKE_EXACT_ROWS)), error);
    if (first == NULL)
        return false;
    report->now_us = db_rows_int(first, 0, 0);
    report->intake.count = db_rows_int(first, 0, 1);
    report->intake_oldest_at_us = db_rows_is_null(first, 0, 2) ? NEVER : db_rows_int(first, 0, 2);
    if (report->intake.count < INTAKE_EXACT_ROWS)
        return true;
    g_autoptr(DbRows) rest = db_run(db, &INTAKE_REST, DB_ARGS(db_int(INTAKE_EXACT_ROWS)), error);
    if (rest != NULL && db_rows_count(rest) > 0)
        report->intake = (Tally){INTAKE_EXACT_ROWS + db_rows_int(rest, 0, 0), true};
    return rest != NULL;
}

Report *report_read(Db *db, GError **error)
{
    g_autoptr(Report) report = g_new0(Report, 1);
    report->instances = g_array_new(false, false, sizeof(ReportedInstance));
    report->leases = g_array_new(false, false, sizeof(ReportedLease));
    report->routes = g_array_new(false, false, sizeof(RouteFigures));
    g_array_set_clear_func(report->instances, instance_clear);
    g_array_set_clear_func(report->leases, lease_clear);

    /* In the direction that messages move, so that one on its way may be counted twice but is not missed. */
    if (!read_intake(db, report, error) || (report->catalog = catalog_load(db, 0, error)) == NULL ||
        !read_instances(db, report, error) || !read_leases(db, report, error) || !report_count(db, report, error))
        return NULL;
    return g_steal_pointer(&report);
}
