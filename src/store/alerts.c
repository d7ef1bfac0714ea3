#include "store/alerts.h"

#include "core/error.h"
#include "store/numbers.h"

static const DbQuery PULSE = {
    "SELECT MAX(version), {now}, (SELECT MAX(event_id) FROM outbox_alert_event) FROM outbox_alert_version"};
static const DbQuery LOCK = {"UPDATE outbox_alert_version SET version = version + 1", .may_scan = true};
static const DbQuery LOCK_VERSION = {"UPDATE outbox_alert_version SET version = version + 1 WHERE version = $1"};

#define COLUMNS \
    "alert_id, kind, route_id, route, cause, firing, started_at, told_at, clear_at, tellings, episodes, untold, total"
static const DbQuery LOAD = {"SELECT " COLUMNS " FROM outbox_alert ORDER BY alert_id"};
static const DbQuery INSERT = {"INSERT INTO outbox_alert (" COLUMNS ")"
                               " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"};
static const DbQuery UPDATE = {
    "UPDATE outbox_alert SET route = $4, cause = $5, firing = $6, started_at = $7, told_at = $8, clear_at = $9,"
    " tellings = $10, episodes = $11, untold = $12, total = $13 WHERE alert_id = $1"};
static const DbQuery DELETE = {"DELETE FROM outbox_alert WHERE alert_id = $1"};

static const DbQuery EVENTS = {
    "SELECT event_id, route_id, cause, dead_count FROM outbox_alert_event ORDER BY event_id LIMIT $1"};
static const DbQuery DELETE_EVENTS = {"DELETE FROM outbox_alert_event WHERE event_id $1"};

void alert_free(Alert *alert)
{
    g_free(alert->route);
    g_free(alert->cause);
    g_free(alert);
}

bool alerts_pulse(Db *db, AlertPulse *pulse, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &PULSE, NULL, error);
    if (rows != NULL)
        *pulse = (AlertPulse){db_rows_int(rows, 0, 0), db_rows_int(rows, 0, 1), !db_rows_is_null(rows, 0, 2)};
    return rows != NULL;
}

GPtrArray *alerts_load(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &LOAD, NULL, error);
    if (rows == NULL)
        return NULL;
    GPtrArray *alerts = g_ptr_array_new_with_free_func((GDestroyNotify)alert_free);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Alert alert = {
            .id = db_rows_int(rows, row, 0),
            .kind = (AlertKind)db_rows_int(rows, row, 1),
            .route_id = db_rows_int(rows, row, 2),
            .route = g_strdup(db_rows_text(rows, row, 3)),
            .cause = g_strdup(db_rows_text(rows, row, 4)),
            .state = {db_rows_int(rows, row, 5) != 0, db_rows_int(rows, row, 6), db_rows_int(rows, row, 7),
                      db_rows_int(rows, row, 8), db_rows_int(rows, row, 9), db_rows_int(rows, row, 10),
                      db_rows_int(rows, row, 11), db_rows_int(rows, row, 12)},
        };
        g_ptr_array_add(alerts, g_memdup2(&alert, sizeof alert));
    }
    return alerts;
}

static void event_clear(void *event)
{
    g_free(((AlertEvent *)event)->cause);
}

GArray *alerts_load_events(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &EVENTS, DB_ARGS(db_int(ALERT_EVENTS_AT_ONCE)), error);
    if (rows == NULL)
        return NULL;
    GArray *events = g_array_new(false, false, sizeof(AlertEvent));
    g_array_set_clear_func(events, event_clear);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        AlertEvent event = {db_rows_int(rows, row, 0), db_rows_int(rows, row, 1), g_strdup(db_rows_text(rows, row, 2)),
                            db_rows_int(rows, row, 3)};
        g_array_append_val(events, event);
    }
    return events;
}

bool alerts_lock_version(Db *db, int64_t version, GError **error)
{
    int64_t locked = db_change(db, &LOCK_VERSION, DB_ARGS(db_int(version)), error);
    return locked > 0 || (locked == 0 && outbox_fail(error, OUTBOX_ERROR_STALE, "another instance came first"));
}

bool alerts_lock(Db *db, GError **error)
{
    return db_change(db, &LOCK, NULL, error) >= 0;
}

bool alerts_save(Db *db, const Alert *alert, GError **error)
{
    const AlertState *state = &alert->state;
    const DbArg *args = DB_ARGS(db_int(alert->id), db_int(alert->kind), db_int(alert->route_id), db_text(alert->route),
                                db_text(alert->cause), db_int(state->firing), db_int(state->started_at_us),
                                db_int(state->told_at_us), db_int(state->clear_at_us), db_int(state->tellings),
                                db_int(state->episodes), db_int(state->untold), db_int(state->total));
    int64_t updated = db_change(db, &UPDATE, args, error);
    return updated > 0 || (updated == 0 && db_change(db, &INSERT, args, error) >= 0);
}

bool alerts_delete(Db *db, const Alert *alert, GError **error)
{
    return db_change(db, &DELETE, DB_ARGS(db_int(alert->id)), error) >= 0;
}

/* By id, since an event with a lower one may commit later. */
bool alerts_delete_events(Db *db, const GArray *events, GError **error)
{
    if (events->len == 0)
        return true;
    g_autoptr(GArray) ids = numbers_new();
    for (guint i = 0; i < events->len; i++)
        numbers_add(ids, g_array_index(events, AlertEvent, i).id);
    g_autofree char *these = numbers_condition(ids);
    return db_change(db, &DELETE_EVENTS, DB_ARGS(db_sql(these)), error) >= 0;
}
