#include "alert/review.h"

#include <string.h>

#include "alert/reconciler.h"
#include "alert/wording.h"
#include "core/error.h"
#include "core/text.h"
#include "store/numbers.h"
#include "store/symptoms.h"

/* An alert, and what this review makes of it. */
typedef struct {
    Alert *alert;
    Observation observation;
    AlertStep step;
} Case;

typedef struct {
    const ReviewRequest *request;
    GPtrArray *alerts;
    GHashTable *cases; /* by case_key */
    Catalog *catalog;
    GArray *events;
    GPtrArray *notices;
} Review;

static void review_clear(Review *review)
{
    g_clear_pointer(&review->alerts, g_ptr_array_unref);
    g_clear_pointer(&review->catalog, catalog_unref);
    g_clear_pointer(&review->events, g_array_unref);
    g_hash_table_unref(review->cases);
    g_ptr_array_unref(review->notices);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Review, review_clear)

/* A throttled route whose errors vary is still one trouble. */
static char *case_key(AlertKind kind, int64_t route_id, const char *cause)
{
    return g_strdup_printf("%d %" G_GINT64_FORMAT " %s", kind, route_id, alert_kind_is_by_cause(kind) ? cause : "");
}

static Case *case_of(Review *review, Alert *alert)
{
    g_autofree char *key = case_key(alert->kind, alert->route_id, alert->cause);
    Case *found = g_hash_table_lookup(review->cases, key);
    if (found == NULL) {
        found = g_new0(Case, 1);
        found->alert = alert;
        g_hash_table_insert(review->cases, g_steal_pointer(&key), found);
    }
    return found;
}

/* Adds the alert if there is none yet. */
static Case *case_for(Review *review, AlertKind kind, int64_t route_id, const char *raw_cause)
{
    g_autofree char *cause = text_clean(raw_cause, strlen(raw_cause), CAUSE_MAX_BYTES);
    g_autofree char *key = case_key(kind, route_id, cause);
    Case *found = g_hash_table_lookup(review->cases, key);
    GPtrArray *alerts = review->alerts;
    Alert *alert = found != NULL ? found->alert : g_new0(Alert, 1);
    if (found == NULL) {
        *alert = (Alert){alerts->len > 0 ? ((Alert *)alerts->pdata[alerts->len - 1])->id + 1 : 1, kind, route_id};
        g_ptr_array_add(alerts, alert);
    }
    /* Also while it fires: after a rename, a command with the old name would be refused. */
    g_free(alert->route);
    const char *route = catalog_route_name(review->catalog, route_id);
    alert->route = g_strdup(route != NULL ? route : "");
    if (!alert->state.firing) {
        g_free(alert->cause);
        alert->cause = g_steal_pointer(&cause);
    }
    return case_of(review, alert);
}

/* If an alert was told after the look began, another instance may have seen a later state. */
static void observe_callers_findings(Review *review)
{
    const ReviewRequest *request = review->request;
    for (size_t i = 0; i < request->finding_count; i++) {
        const Finding *finding = &request->findings[i];
        Case *each = case_for(review, finding->kind, finding->route_id, finding->cause);
        int64_t told_at_us = each->alert->state.told_at_us;
        bool clock_went_back = told_at_us > request->pulse.now_us + MINUTE;
        if (told_at_us < request->sought_at_us || clock_went_back)
            each->observation.sight = finding->sight;
    }
}

static bool observe_conditions(Db *db, Review *review, GError **error)
{
    const ReviewRequest *request = review->request;
    Surroundings surroundings = {&request->config->alert_after, review->catalog, review->alerts, request->pulse.now_us};
    g_autoptr(GArray) findings = conditions_look(request->conditions, db, &surroundings, error);
    if (findings == NULL)
        return false;
    g_autoptr(GArray) cleared = review->alerts->len > 0 ? symptoms_routes_without_dead(db, error) : numbers_new();
    if (cleared == NULL)
        return false;
    for (guint i = 0; i < review->alerts->len; i++) {
        Alert *alert = review->alerts->pdata[i];
        if (alert_kind_is_of_reconcile(alert->kind) &&
            reconciler_covers(request->config, request->database, alert->cause))
            continue;
        if (alert->kind != ALERT_DEAD_LETTERS || numbers_contain(cleared, alert->route_id))
            case_of(review, alert)->observation.sight = SIGHT_ABSENT;
    }
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        case_for(review, finding->kind, finding->route_id, finding->cause)->observation.sight = finding->sight;
    }
    return true;
}

/* The routes are read after the events, so that they include every route that an event names. */
static bool observe(Db *db, Review *review, GError **error)
{
    if ((review->alerts = alerts_load(db, error)) == NULL || (review->events = alerts_load_events(db, error)) == NULL ||
        (review->catalog = catalog_load(db, 0, error)) == NULL)
        return false;
    for (guint i = 0; i < review->alerts->len; i++)
        case_of(review, review->alerts->pdata[i]);
    if (review->request->conditions != NULL && !observe_conditions(db, review, error))
        return false;
    observe_callers_findings(review);
    for (guint i = 0; i < review->events->len; i++) {
        const AlertEvent *event = &g_array_index(review->events, AlertEvent, i);
        case_for(review, ALERT_DEAD_LETTERS, event->route_id, event->cause)->observation.new_dead += event->dead_count;
    }
    return true;
}

/* True if there is something to write. */
static bool decide(Review *review)
{
    const ReviewRequest *request = review->request;
    bool changed = review->events->len > 0;
    for (guint i = 0; i < review->alerts->len; i++) {
        Alert *alert = review->alerts->pdata[i];
        Case *each = case_of(review, alert);
        each->observation.last_chance = request->last_chance;
        each->step = alert_advance(&alert->state, each->observation, request->pulse.now_us);
        /* One that never fired was never stored. */
        each->step.forget &= alert->state.episodes > 0;
        changed |= each->step.changed || each->step.forget;
        if (each->step.tell)
            g_ptr_array_add(review->notices, notice_new(request->database, alert, each->step.count));
    }
    return changed;
}

static bool write_review(Db *db, void *data, GError **error)
{
    Review *review = data;
    if (!alerts_lock_version(db, review->request->pulse.version, error) ||
        !alerts_delete_events(db, review->events, error))
        return false;
    for (guint i = 0; i < review->alerts->len; i++) {
        Alert *alert = review->alerts->pdata[i];
        AlertStep step = case_of(review, alert)->step;
        if (step.forget ? !alerts_delete(db, alert, error) : step.changed && !alerts_save(db, alert, error))
            return false;
    }
    for (guint i = 0; i < review->notices->len; i++) {
        if (!notices_add(db, review->notices->pdata[i], error))
            return false;
    }
    return true;
}

bool review_run(Db *db, const ReviewRequest *request, ReviewResult *result, GError **error)
{
    *result = (ReviewResult){0};
    g_auto(Review) review = {request, .cases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             .notices = notices_new()};
    if (!observe(db, &review, error))
        return false;
    if (!decide(&review))
        return true;

    g_autoptr(GError) failure = NULL;
    result->wrote = db_transact(db, write_review, &review, &failure);
    bool beaten = g_error_matches(failure, OUTBOX_ERROR, OUTBOX_ERROR_STALE);
    result->run_again = beaten || review.events->len == ALERT_EVENTS_AT_ONCE;
    /* After a commit of unknown outcome, a line too many is better than none. */
    if (result->wrote || g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE)) {
        for (guint i = 0; i < review.notices->len; i++)
            notice_log(review.notices->pdata[i]);
    }
    if (result->wrote || beaten)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
