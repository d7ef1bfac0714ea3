#include "txn/recovery.h"

#include "service/latch.h"
#include "store/schema.h"

#define LOOK_EVERY_US (500 * MILLISECOND)
#define SWEEP_EVERY_US (2 * SECOND)
#define PURGE_FOR_US (200 * MILLISECOND)
#define MOST_RECOVERING 500

typedef struct Watch Watch;

struct Watch {
    Recovery *recovery;
    bool (*look)(Watch *watch, GError **error);
    int64_t every_us;
    Db *log;
    Link *link;       /* the rest is for a sweep */
    GHashTable *seen; /* the names in the last listing */
    bool checked;
    GThread *thread;
};

struct Recovery {
    Coordinator *coordinator;
    GPtrArray *watches;
    Latch stop;
};

static bool purge(const Watch *watch, GError **error)
{
    int64_t age_us = watch->recovery->coordinator->config->retention.transactions_us;
    int64_t deleted = TXN_BATCH_ROWS;
    for (int64_t until_us = g_get_monotonic_time() + PURGE_FOR_US;
         age_us != NEVER && deleted == TXN_BATCH_ROWS && g_get_monotonic_time() < until_us;)
        deleted = txn_log_purge(watch->log, age_us, error);
    return deleted >= 0;
}

static bool take_up_due(Watch *watch, GError **error)
{
    Coordinator *coordinator = watch->recovery->coordinator;
    g_autoptr(GPtrArray) due = txn_log_unfinished(watch->log, true, MOST_RECOVERING, error);
    int64_t installation = 0;
    if (due == NULL || (due->len > 0 && !schema_check(watch->log, &installation, error)))
        return false;
    g_mutex_lock(&coordinator->lock);
    for (guint i = 0; i < due->len && coordinator->recovering < MOST_RECOVERING; i++) {
        const TxnRecord *record = due->pdata[i];
        if (!g_hash_table_contains(coordinator->attempts, GSIZE_TO_POINTER(record->attempt)))
            run_recover(coordinator, txn_record_copy(record), installation);
    }
    g_mutex_unlock(&coordinator->lock);
    return purge(watch, error);
}

/* A prepare can reach its server after its transaction has been aborted and finished. */
static bool end_orphan(Watch *watch, BranchName name, GError **error)
{
    g_autoptr(TxnRecord) record = NULL;
    if (!txn_log_find(watch->log, name.id, &record, error))
        return false;
    bool logged = record != NULL && record->attempt == name.attempt;
    TxnState verdict = twophase_judge_orphan(logged, logged ? record->state : TXN_UNDECIDED);
    if (verdict == TXN_UNDECIDED || (logged && record->finished_at_us == 0))
        return true;
    g_autoptr(GError) failure = NULL;
    if (link_end(watch->link, name, NULL, verdict, &failure)) {
        g_message("transaction %s: ended a branch that was left behind, as %s", name.id, txn_state_name(verdict));
        return true;
    }
    /* Unfinished again, it is listed, and alerts in time. */
    if (logged)
        txn_log_postpone(watch->log, record, 0, true, NULL);
    g_propagate_prefixed_error(error, g_steal_pointer(&failure), "transaction %s: ", name.id);
    return false;
}

/* It stops nothing: the table may be about to be made. */
static void check_once(Watch *watch)
{
    g_autoptr(GError) error = NULL;
    if (!watch->checked && !link_check(watch->link, &error) && !g_error_matches(error, DB_ERROR, DB_ERROR_UNAVAILABLE))
        g_warning("transactions will abort: %s", error->message);
    watch->checked = true;
}

/* The log is asked only about branches that two listings in a row have shown, so in a healthy system not at all. */
static bool sweep(Watch *watch, GError **error)
{
    check_once(watch);
    g_autoptr(GPtrArray) names = link_list(watch->link, error);
    if (names == NULL)
        return false;
    g_autoptr(GHashTable) seen_before = watch->seen;
    watch->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < names->len; i++)
        g_hash_table_add(watch->seen, g_strdup(names->pdata[i]));
    int64_t installation = -1;
    bool swept = true;
    for (guint i = 0; i < names->len; i++) {
        BranchName name;
        if (!g_hash_table_contains(seen_before, names->pdata[i]) || !branch_name_parse(names->pdata[i], &name))
            continue;
        if (installation < 0 && !schema_check(watch->log, &installation, error))
            return false;
        if (name.installation == installation)
            swept &= end_orphan(watch, name, swept ? error : NULL);
    }
    return swept;
}

/* False once it is to stop. */
static bool rest(Recovery *recovery, int64_t duration_us)
{
    return !latch_await(&recovery->stop, g_get_monotonic_time() + duration_us);
}

static void *keep_watch(void *data)
{
    Watch *watch = data;
    bool failing = false;
    do {
        g_autoptr(GError) error = NULL;
        bool looked = watch->look(watch, &error);
        if (!looked && !failing && rest(watch->recovery, 0))
            g_warning("recovering transactions: %s", error->message);
        failing = !looked;
    } while (rest(watch->recovery, watch->every_us));
    return NULL;
}

static void watch_free(void *data)
{
    Watch *watch = data;
    db_interrupt(watch->log);
    if (watch->link != NULL)
        link_interrupt(watch->link);
    g_clear_pointer(&watch->thread, g_thread_join);
    g_clear_pointer(&watch->link, link_free);
    g_hash_table_unref(watch->seen);
    db_free(watch->log);
    g_free(watch);
}

/* With no participant, for the log itself. */
static bool add_watch(Recovery *recovery, const Participant *participant, GError **error)
{
    const Coordinator *coordinator = recovery->coordinator;
    Db *log =
        db_new(config_database(coordinator->config, coordinator->settings->database)->url, DB_OPEN_EXISTING, error);
    if (log == NULL)
        return false;
    Watch *watch = g_new(Watch, 1);
    if (participant != NULL)
        *watch =
            (Watch){recovery, sweep, SWEEP_EVERY_US, log, link_new(participant, coordinator->settings->timeout_us)};
    else
        *watch = (Watch){recovery, take_up_due, LOOK_EVERY_US, log};
    watch->seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(recovery->watches, watch);
    return true;
}

Recovery *recovery_new(Coordinator *coordinator, GError **error)
{
    Recovery *recovery = g_new(Recovery, 1);
    *recovery = (Recovery){coordinator, g_ptr_array_new_with_free_func(watch_free)};
    latch_hold(&recovery->stop);
    const GPtrArray *participants = coordinator->participants->all;
    bool made = add_watch(recovery, NULL, error);
    for (guint i = 0; made && i < participants->len; i++) {
        const Participant *participant = participants->pdata[i];
        made = participant->programs->len == 0 || add_watch(recovery, participant, error);
    }
    if (!made)
        g_clear_pointer(&recovery, recovery_free);
    return recovery;
}

void recovery_start(Recovery *recovery)
{
    for (guint i = 0; i < recovery->watches->len; i++) {
        Watch *watch = recovery->watches->pdata[i];
        watch->thread = g_thread_new("txn-recovery", keep_watch, watch);
    }
}

void recovery_free(Recovery *recovery)
{
    latch_release(&recovery->stop);
    g_ptr_array_unref(recovery->watches);
    latch_clear(&recovery->stop);
    g_free(recovery);
}
