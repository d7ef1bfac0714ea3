#include "alert/watcher.h"

#include <string.h>

#include "alert/dispatch.h"
#include "alert/own_alerts.h"
#include "alert/review.h"
#include "alert/wording.h"
#include "core/text.h"
#include "service/latch.h"

#define PULSE_EVERY_US (400 * MILLISECOND) /* leaves a dead letter's alert time to be out within a second */
#define LOOK_EVERY_US (5 * SECOND)
#define DB_TIMEOUT_US (5 * SECOND)

struct Watcher {
    const Config *config;
    Db *db;
    Sender sender;
    GPtrArray *dispatches;
    Conditions *conditions;
    Troubles *troubles;
    GThread *thread;
    Latch ended;
    int finishing; /* atomic, as is the next */
    int halting;

    int64_t look_every_us;
    int64_t look_at_us; /* monotonic, as are the others */
    int64_t version;
    bool told_all; /* after it was asked to finish */

    int64_t failures; /* in a row */
    int64_t failing_since_us;
    int64_t retry_at_us;
};

static int64_t look_interval(const AlertThresholds *after)
{
    int64_t shortest_us = MIN(MIN(after->backlog_us, after->stalled_sequencer_us), after->unserved_route_us);
    return MIN(shortest_us / 2, LOOK_EVERY_US);
}

Watcher *watcher_new(const Config *config, const DatabaseConfig *database, const GPtrArray *couriers, GError **error)
{
    Db *db = db_new(database->url, DB_OPEN_EXISTING, error);
    if (db == NULL)
        return NULL;
    db_set_timeout(db, DB_TIMEOUT_US);
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        .config = config,
        .db = db,
        .sender = {database->name, .instances = 1, .progress = g_async_queue_new(), .own_alerts = own_alerts_new()},
        .dispatches = g_ptr_array_new_with_free_func((GDestroyNotify)dispatch_free),
        .conditions = conditions_new(),
        .look_every_us = look_interval(&config->alert_after),
    };
    for (guint i = 0; i < couriers->len; i++)
        g_ptr_array_add(watcher->dispatches, dispatch_new(&watcher->sender, couriers->pdata[i]));
    return watcher;
}

void watcher_free(Watcher *watcher)
{
    db_free(watcher->db);
    g_ptr_array_unref(watcher->dispatches);
    g_clear_pointer(&watcher->conditions, conditions_free);
    g_async_queue_unref(watcher->sender.progress);
    latch_clear(&watcher->ended);
    g_ptr_array_unref(watcher->sender.own_alerts);
    g_free(watcher);
}

static void each_dispatch(const Watcher *watcher, void (*action)(Dispatch *))
{
    for (guint i = 0; i < watcher->dispatches->len; i++)
        action(watcher->dispatches->pdata[i]);
}

static void wake(Watcher *watcher)
{
    g_async_queue_push(watcher->sender.progress, watcher);
}

static bool raise_alerts(Watcher *watcher, bool finishing, GError **error)
{
    bool last_chance = finishing && !watcher->told_all;
    bool look = last_chance || g_get_monotonic_time() >= watcher->look_at_us;
    if (look && !notices_register_channels(watcher->db, watcher->config->channels, error))
        return false;
    ReviewRequest request = {watcher->sender.database, watcher->config, look ? watcher->conditions : NULL,
                             .last_chance = last_chance};
    ReviewResult result = {0};
    if (!alerts_pulse(watcher->db, &request.pulse, error) ||
        ((look || request.pulse.has_events) && !review_run(watcher->db, &request, &result, error)))
        return false;

    if (result.wrote || request.pulse.version != watcher->version)
        each_dispatch(watcher, dispatch_alarm);
    watcher->version = request.pulse.version;
    watcher->sender.instances = conditions_instances(watcher->conditions);
    if (result.run_again) {
        wake(watcher);
    } else if (look) {
        watcher->look_at_us = g_get_monotonic_time() + watcher->look_every_us;
        watcher->told_all = finishing;
    }
    return true;
}

static bool use_database(Watcher *watcher, bool finishing, GError **error)
{
    if (!raise_alerts(watcher, finishing, error))
        return false;
    for (guint i = 0; i < watcher->dispatches->len; i++) {
        if (!dispatch_from_database(watcher->dispatches->pdata[i], watcher->db, error))
            return false;
    }
    return true;
}

/* Any lasting failure counts as an outage, since no other alert of this database can be raised meanwhile. */
static void note_failure(Watcher *watcher, int64_t began_us, const GError *error)
{
    if (watcher->failures++ == 0) {
        watcher->failing_since_us = began_us;
        /* The relay logs these itself. */
        if (!g_error_matches(error, DB_ERROR, DB_ERROR_UNAVAILABLE) &&
            !g_error_matches(error, DB_ERROR, DB_ERROR_REFUSED) && !g_error_matches(error, DB_ERROR, DB_ERROR_NO_TABLE))
            g_warning("database %s: alerting failed and will be tried again: %s", watcher->sender.database,
                      error->message);
    }
    int64_t pause_us = watcher->failures == 1 ? 0 : alert_backoff_us(watcher->failures - 1, 0, g_random_int());
    watcher->retry_at_us = g_get_monotonic_time() + MIN(pause_us, LOOK_EVERY_US);
    watcher->look_at_us = 0;
    conditions_reset(watcher->conditions);
    Alert *outage = watcher->sender.own_alerts->pdata[0];
    if (!outage->state.firing) {
        g_free(outage->cause);
        outage->cause = text_clean(error->message, strcspn(error->message, "\n"), CAUSE_MAX_BYTES);
    }
}

static void advance(const Watcher *watcher, Alert *alert, Sight sight)
{
    AlertStep step = alert_advance(&alert->state, (Observation){sight}, g_get_real_time());
    if (step.forget)
        alert->state = (AlertState){0};
    if (!step.tell)
        return;
    g_autoptr(Notice) notice = notice_new(watcher->sender.database, alert, 0);
    notice_log(notice);
    for (guint i = 0; i < watcher->dispatches->len; i++)
        dispatch_tell(watcher->dispatches->pdata[i], alert);
}

static void judge_outage(const Watcher *watcher, int64_t tried_at_us)
{
    bool lasted = tried_at_us - watcher->failing_since_us >= watcher->config->alert_after.unreachable_database_us;
    Sight failing = lasted ? SIGHT_PRESENT : SIGHT_UNSURE;
    advance(watcher, watcher->sender.own_alerts->pdata[0], watcher->failures > 0 ? failing : SIGHT_ABSENT);
}

static void judge_feeds(const Watcher *watcher)
{
    for (guint i = 1; i < watcher->sender.own_alerts->len; i++) {
        Alert *alert = watcher->sender.own_alerts->pdata[i];
        advance(watcher, alert,
                own_alerts_see_feed(watcher->config, watcher->sender.database, watcher->troubles, alert->cause));
    }
}

static void take_turn(Watcher *watcher, bool finishing)
{
    int64_t began_us = g_get_monotonic_time();
    if (began_us >= watcher->retry_at_us) {
        g_autoptr(GError) error = NULL;
        bool worked = use_database(watcher, finishing, &error);
        if (g_atomic_int_get(&watcher->halting))
            return;
        if (worked)
            watcher->failures = 0;
        else
            note_failure(watcher, began_us, error);
        judge_outage(watcher, g_get_monotonic_time());
    }
    judge_feeds(watcher);
    each_dispatch(watcher, dispatch_from_memory);
}

static bool is_busy(const Watcher *watcher)
{
    bool database_works = watcher->failures <= 1; /* one failure may be a connection that had gone stale */
    bool busy = database_works && !watcher->told_all;
    for (guint i = 0; i < watcher->dispatches->len; i++)
        busy |= dispatch_is_busy(watcher->dispatches->pdata[i], database_works);
    return busy;
}

static void *run(void *data)
{
    Watcher *watcher = data;
    while (!g_atomic_int_get(&watcher->halting)) {
        bool finishing = g_atomic_int_get(&watcher->finishing);
        take_turn(watcher, finishing);
        if (finishing && !is_busy(watcher))
            break;
        void *reason = g_async_queue_timeout_pop(watcher->sender.progress, PULSE_EVERY_US);
        while (reason != NULL)
            reason = g_async_queue_try_pop(watcher->sender.progress);
    }
    latch_release(&watcher->ended);
    return NULL;
}

static void inherit(Watcher *watcher, Watcher *predecessor)
{
    conditions_free(watcher->conditions);
    watcher->conditions = g_steal_pointer(&predecessor->conditions);
    g_ptr_array_unref(watcher->sender.own_alerts);
    watcher->sender.own_alerts = g_ptr_array_ref(predecessor->sender.own_alerts);
    watcher->failures = predecessor->failures;
    watcher->failing_since_us = predecessor->failing_since_us;
    for (guint i = 0; i < watcher->dispatches->len; i++) {
        for (guint j = 0; j < predecessor->dispatches->len; j++)
            dispatch_inherit(watcher->dispatches->pdata[i], predecessor->dispatches->pdata[j]);
    }
}

void watcher_start(Watcher *watcher, const AlertInstance *instance, Watcher *predecessor)
{
    watcher->sender.instance = instance->name;
    watcher->sender.owner_id = instance->id;
    watcher->troubles = instance->troubles;
    if (predecessor != NULL)
        inherit(watcher, predecessor);
    own_alerts_add_feeds(watcher->sender.own_alerts, watcher->config, watcher->sender.database);
    latch_hold(&watcher->ended);
    watcher->thread = g_thread_new("alert-database", run, watcher);
}

void watcher_finish(Watcher *watcher)
{
    g_atomic_int_set(&watcher->finishing, true);
    wake(watcher);
}

void watcher_halt(Watcher *watcher, int64_t deadline_us)
{
    latch_await(&watcher->ended, deadline_us);
    g_atomic_int_set(&watcher->halting, true);
    db_interrupt(watcher->db);
    wake(watcher);
    g_clear_pointer(&watcher->thread, g_thread_join);
}
