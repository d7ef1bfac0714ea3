#include "alert/reconciler.h"

#include <string.h>

#include "alert/reconcile.h"
#include "alert/review.h"
#include "service/latch.h"
#include "store/lease.h"

#define FAILURES_TO_ALERT 2 /* in a row */
#define REVIEW_ATTEMPTS 5
#define DB_TIMEOUT_US (5 * SECOND)

typedef struct {
    const ReconcileConfig *config;
    int64_t due_at_us; /* monotonic */
    int64_t failures;
} Duty;

/* One for each database that has a query. */
typedef struct {
    const Config *config;
    const char *database;
    Db *db;
    Db *users_db;
    GArray *duties;
    GThread *thread;
    Latch stop;
} Clerk;

bool reconciler_covers(const Config *config, const char *database, const char *name)
{
    for (guint i = 0; i < config->reconciles->len; i++) {
        const ReconcileConfig *each = config->reconciles->pdata[i];
        if (g_str_equal(each->name, name))
            return g_str_equal(each->database, database) && each->every_us != NEVER;
    }
    return false;
}

/* After a failure here, the next look stores the same again. */
static void store_alerts(const Clerk *clerk, const Duty *duty, Sight missing, int64_t sought_at_us)
{
    Sight failing = duty->failures >= FAILURES_TO_ALERT ? SIGHT_PRESENT : SIGHT_UNSURE;
    Finding findings[] = {
        {ALERT_MISSING_MESSAGES, 0, missing, duty->config->name},
        {ALERT_FAILED_RECONCILE, 0, duty->failures == 0 ? SIGHT_ABSENT : failing, duty->config->name},
    };
    ReviewRequest request = {clerk->database, clerk->config, .findings = findings,
                             .finding_count = G_N_ELEMENTS(findings), .sought_at_us = sought_at_us};
    ReviewResult result = {.run_again = true};
    db_set_timeout(clerk->db, DB_TIMEOUT_US);
    for (int attempt = 0; attempt < REVIEW_ATTEMPTS && result.run_again; attempt++) {
        if (!alerts_pulse(clerk->db, &request.pulse, NULL) || !review_run(clerk->db, &request, &result, NULL))
            return;
    }
}

static void look(Clerk *clerk, Duty *duty)
{
    /* A database that does not answer is the watcher's to report. */
    int64_t began_us = 0;
    if (!lease_clock(clerk->db, &began_us, NULL))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Reconciliation) found =
        reconcile_run(clerk->db, clerk->users_db, duty->config, &clerk->config->retention, &error);
    if (latch_await(&clerk->stop, 0))
        return;
    const char *trouble = found != NULL ? found->doubt : error->message;
    duty->failures = trouble != NULL ? duty->failures + 1 : 0;
    if (trouble != NULL && duty->failures == 1)
        g_warning("database %s: reconcile %s: %.*s", clerk->database, duty->config->name, (int)strcspn(trouble, "\n"),
                  trouble);
    Sight otherwise = trouble != NULL ? SIGHT_UNSURE : SIGHT_ABSENT;
    store_alerts(clerk, duty, found != NULL && found->missing->len > 0 ? SIGHT_PRESENT : otherwise, began_us);
}

static void *run(void *data)
{
    Clerk *clerk = data;
    for (;;) {
        Duty *next = &g_array_index(clerk->duties, Duty, 0);
        for (guint i = 1; i < clerk->duties->len; i++) {
            if (g_array_index(clerk->duties, Duty, i).due_at_us < next->due_at_us)
                next = &g_array_index(clerk->duties, Duty, i);
        }
        if (latch_await(&clerk->stop, next->due_at_us))
            return NULL;
        int64_t began_us = g_get_monotonic_time();
        look(clerk, next);
        /* It rests at least as long as it worked. */
        next->due_at_us = began_us + MAX(next->config->every_us, 2 * (g_get_monotonic_time() - began_us));
    }
}

static void clerk_free(void *data)
{
    Clerk *clerk = data;
    if (clerk->thread != NULL) {
        latch_release(&clerk->stop);
        db_interrupt(clerk->db);
        db_interrupt(clerk->users_db);
        g_thread_join(clerk->thread);
    }
    db_free(clerk->db);
    db_free(clerk->users_db);
    g_array_unref(clerk->duties);
    latch_clear(&clerk->stop);
    g_free(clerk);
}

static Clerk *clerk_for(GPtrArray *clerks, const Config *config, const char *database, GError **error)
{
    for (guint i = 0; i < clerks->len; i++) {
        if (g_str_equal(((Clerk *)clerks->pdata[i])->database, database))
            return clerks->pdata[i];
    }
    const char *url = config_database(config, database)->url;
    Clerk *clerk = g_new(Clerk, 1);
    *clerk = (Clerk){config, database, .duties = g_array_new(false, false, sizeof(Duty))};
    latch_hold(&clerk->stop);
    g_ptr_array_add(clerks, clerk);
    bool opened = (clerk->db = db_new(url, DB_OPEN_EXISTING, error)) != NULL &&
                  (clerk->users_db = db_new(url, DB_OPEN_FOR_USERS, error)) != NULL;
    return opened ? clerk : NULL;
}

static bool is_wanted(const Config *config)
{
    return config->reconciles->len > 0;
}

static void *open_clerks(G_GNUC_UNUSED Services *services, Config *config, G_GNUC_UNUSED void *previous, GError **error)
{
    g_autoptr(GPtrArray) clerks = g_ptr_array_new_with_free_func(clerk_free);
    for (guint i = 0; i < config->reconciles->len; i++) {
        const ReconcileConfig *each = config->reconciles->pdata[i];
        if (each->every_us == NEVER)
            continue;
        Clerk *clerk = clerk_for(clerks, config, each->database, error);
        if (clerk == NULL || !reconcile_check(each, db_traits(clerk->db)->dialect, error)) {
            g_prefix_error(error, "reconcile %s: ", each->name);
            return NULL;
        }
        g_array_append_vals(clerk->duties, &(Duty){each}, 1);
    }
    return g_steal_pointer(&clerks);
}

static void start_clerks(void *state)
{
    const GPtrArray *clerks = state;
    for (guint i = 0; i < clerks->len; i++)
        ((Clerk *)clerks->pdata[i])->thread = g_thread_new("reconcile", run, clerks->pdata[i]);
}

static void close_clerks(void *clerks)
{
    g_ptr_array_unref(clerks);
}

const ServiceType RECONCILE_SERVICE = {is_wanted, open_clerks, start_clerks, close_clerks, .takes_turns = true};
