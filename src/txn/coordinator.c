/* The coordinator's life as a service, its clock, and the door for callers. */
#include <openssl/rand.h>
#include <string.h>

#include "core/error.h"
#include "txn/recovery.h"
#include "txn/txn_request.h"

#define TICK_US (50 * MILLISECOND)
#define RECOVERY_AFTER_US SECOND /* past the timeout, so that a live coordinator usually gets there first */
#define LAST_EFFORT_US SECOND
#define PENDING_BYTES ((int64_t)(16 * MIB))
#define DATABASE_ENDERS 8

static void tick(Coordinator *coordinator, int64_t now_us)
{
    for (GList *each = coordinator->runs.head, *next = NULL; each != NULL; each = next) {
        next = each->next;
        run_tick(each->data, now_us);
    }
}

static void *keep_time(void *data)
{
    Coordinator *coordinator = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&coordinator->lock);
    while (!coordinator->stopping) {
        if (coordinator->runs.length == 0)
            g_cond_wait(&coordinator->changed, &coordinator->lock);
        else if (!g_cond_wait_until(&coordinator->changed, &coordinator->lock, g_get_monotonic_time() + TICK_US))
            tick(coordinator, g_get_monotonic_time());
    }
    return NULL;
}

static int64_t draw_attempt(void)
{
    uint64_t bits = 0;
    if (RAND_bytes((unsigned char *)&bits, sizeof bits) != 1)
        g_error("OpenSSL has no random numbers");
    return (int64_t)(bits >> 1);
}

bool coordinator_run(Coordinator *coordinator, const char *id, Bytes text, TxnDone done, void *data, GError **error)
{
    TxnRequest request;
    if (!txn_check_id(id, error) || !txn_request_read(coordinator->participants, text, &request, error))
        return false;
    g_autoptr(TxnRecord) record = g_new(TxnRecord, 1);
    *record = (TxnRecord){g_strdup(id), draw_attempt(), g_strdup(request.plan->name),
                          .participants = g_strdup(request.plan->labels),
                          .due_after_us = coordinator->settings->timeout_us + RECOVERY_AFTER_US};
    memcpy(record->request_hash, request.hash, TXN_HASH_BYTES);
    Message params;
    if (!txn_request_params(&request, record->id, &params, error))
        return false;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&coordinator->lock);
    if (coordinator->pending >= coordinator->settings->max_pending || coordinator->pending_bytes >= PENDING_BYTES) {
        g_free((char *)params.payload.data);
        return outbox_fail(error, OUTBOX_ERROR_BUSY, "too many transactions are under way");
    }
    run_begin(coordinator, g_steal_pointer(&record), request.plan, params, done, data);
    return true;
}

static bool is_wanted(const Config *config)
{
    return config->transactions != NULL;
}

/* With the lock, once the ticker has stopped. */
static void wait_a_tick(Coordinator *coordinator, int64_t skipped_us)
{
    tick(coordinator, g_get_monotonic_time() + skipped_us);
    g_cond_wait_until(&coordinator->changed, &coordinator->lock, g_get_monotonic_time() + TICK_US / 5);
}

/* Every caller is answered by its deadline. What is still unfinished soon after that is left to recovery. */
static void end_runs(Coordinator *coordinator)
{
    g_mutex_lock(&coordinator->lock);
    while (coordinator->pending > 0)
        wait_a_tick(coordinator, 0);
    for (int64_t until_us = g_get_monotonic_time() + LAST_EFFORT_US;
         coordinator->runs.length > 0 && g_get_monotonic_time() < until_us;)
        wait_a_tick(coordinator, 0);
    for (guint i = 0; i < coordinator->participants->all->len; i++) {
        crew_interrupt(coordinator->crews[i].preparing);
        crew_interrupt(coordinator->crews[i].ending);
    }
    Committer *committer = g_steal_pointer(&coordinator->committer);
    g_mutex_unlock(&coordinator->lock);
    g_clear_pointer(&committer, committer_free);
    g_mutex_lock(&coordinator->lock);
    while (coordinator->runs.length > 0)
        wait_a_tick(coordinator, DAY);
    g_mutex_unlock(&coordinator->lock);
}

static void close_coordinator(void *state)
{
    Coordinator *coordinator = state;
    g_clear_pointer(&coordinator->recovery, recovery_free);
    g_mutex_lock(&coordinator->lock);
    coordinator->stopping = true;
    g_cond_broadcast(&coordinator->changed);
    g_mutex_unlock(&coordinator->lock);
    g_clear_pointer(&coordinator->ticker, g_thread_join);
    end_runs(coordinator);
    for (guint i = 0; i < coordinator->participants->all->len; i++) {
        crew_free(coordinator->crews[i].preparing);
        crew_free(coordinator->crews[i].ending);
    }
    g_free(coordinator->crews);
    fiber_host_free(coordinator->host);
    participants_free(coordinator->participants);
    g_hash_table_unref(coordinator->attempts);
    g_cond_clear(&coordinator->changed);
    g_mutex_clear(&coordinator->lock);
    g_free(coordinator);
}

static void *open_coordinator(G_GNUC_UNUSED Services *services, Config *config, G_GNUC_UNUSED void *previous,
                              GError **error)
{
    const TransactionsConfig *settings = config->transactions;
    Participants *participants = participants_new(config, error);
    FiberHost *host = participants != NULL ? fiber_host_new("branches", error) : NULL;
    if (host == NULL) {
        g_clear_pointer(&participants, participants_free);
        return NULL;
    }
    Coordinator *coordinator = g_new(Coordinator, 1);
    *coordinator = (Coordinator){config,
                                 settings,
                                 participants,
                                 host,
                                 g_new(Crews, participants->all->len),
                                 .attempts = g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < participants->all->len; i++) {
        const Participant *each = participants->all->pdata[i];
        int64_t enders = each->callee != NULL ? settings->connections : DATABASE_ENDERS;
        coordinator->crews[i] =
            (Crews){crew_new(&coordinator->lock, host, each, settings->timeout_us, settings->connections),
                    crew_new(&coordinator->lock, host, each, settings->timeout_us, enders)};
    }
    if ((coordinator->committer = committer_new(config_database(config, settings->database)->url, error)) == NULL ||
        (coordinator->recovery = recovery_new(coordinator, error)) == NULL) {
        close_coordinator(coordinator);
        return NULL;
    }
    return coordinator;
}

static void start(void *state)
{
    Coordinator *coordinator = state;
    coordinator->ticker = g_thread_new("txn-clock", keep_time, coordinator);
    recovery_start(coordinator->recovery);
}

const ServiceType COORDINATOR_SERVICE = {is_wanted, open_coordinator, start, close_coordinator};
