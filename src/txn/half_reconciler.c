#include "txn/half_reconciler.h"

#include <stdatomic.h>

#include "store/half_queues.h"
#include "txn/half_check.h"

#define ASKERS 4             /* rounds of one checker at a time, */
#define SLOW_ROUND_US SECOND /* each starting only once those before it have taken this long */
#define DATABASE_ROUND_US SECOND
#define LOCK_WAIT_US (100 * MILLISECOND)
#define HOLD_MARGIN_US (2 * SECOND)
#define LONGEST_SLEEP_US SECOND
#define SHORTEST_SLEEP_US (5 * MILLISECOND)
#define REST_PER_LOOK 10 /* times as long as it took: an old snapshot makes the index slow to read */
/* Checks that decide nothing are paced, so that any number of them leaves the machine to the rest. */
#define REST_PER_FAILURE_US (4 * MILLISECOND)

typedef struct Checker Checker;

/* Made on first use. While it has a round, that and the connections are a pool thread's. */
typedef struct {
    Checker *checker;
    HttpLoop *loop;
    Db *business;
    HalfRound *round;
    size_t unanswered;
} Asker;

struct Checker {
    Callee *callee; /* or the next */
    const DatabaseConfig *database;
    int64_t hold_us;
    int64_t ready_at_us;
    bool latest; /* alternates while checks fail, so that a heap of those does not bury fresh messages */
    Asker askers[ASKERS];
};

struct HalfReconciler {
    const Config *config;
    Db *db;
    GHashTable *checkers; /* by name */
    GThread *thread;
    GThreadPool *pool;
    GAsyncQueue *returned; /* askers; the reconciler itself only wakes the thread */
    atomic_bool stopping;
    bool failing;
};

typedef struct {
    Asker *asker;
    size_t index;
} Question;

static void hear(const CalleeAnswer *answer, void *data)
{
    const Question *question = data;
    half_round_hear(question->asker->round, question->index, answer);
    question->asker->unanswered--;
}

static void ask_service(const HalfReconciler *reconciler, Asker *asker)
{
    const HalfRound *round = asker->round;
    g_autofree Question *questions = g_new(Question, round->count);
    asker->unanswered = round->count;
    for (size_t i = 0; i < round->count; i++) {
        questions[i] = (Question){asker, i};
        g_autofree char *body = half_round_question(round, i);
        /* Not the message's id: a service that drops repeats by it must still answer each question. */
        g_autofree char *id = g_uuid_string_random();
        callee_start(asker->checker->callee, asker->loop, id, body, hear, &questions[i]);
    }
    while (asker->unanswered > 0) {
        if (reconciler->stopping)
            http_loop_cancel_all(asker->loop);
        else
            http_loop_turn(asker->loop, true);
    }
}

static void ask(void *item, void *data)
{
    Asker *asker = item;
    HalfReconciler *reconciler = data;
    if (asker->loop != NULL)
        ask_service(reconciler, asker);
    else
        half_round_ask_database(asker->round, asker->business, reconciler->config->retention.decision_us,
                                g_get_monotonic_time() + DATABASE_ROUND_US);
    g_async_queue_push(reconciler->returned, asker);
}

static bool equip(Asker *asker, Checker *checker, GError **error)
{
    if (checker->callee != NULL)
        asker->loop = http_loop_new();
    else if ((asker->business = db_new(checker->database->url, DB_OPEN_EXISTING, error)) != NULL)
        db_limit_lock_wait(asker->business, LOCK_WAIT_US);
    else
        return false;
    asker->checker = checker;
    return true;
}

static bool start_round(HalfReconciler *reconciler, Checker *checker, const char *name, GError **error)
{
    Asker *asker = checker->askers;
    while (asker < checker->askers + ASKERS && asker->round != NULL)
        asker++;
    checker->ready_at_us = g_get_monotonic_time() + SLOW_ROUND_US;
    if (asker == checker->askers + ASKERS)
        return true;
    if (asker->checker == NULL && !equip(asker, checker, error))
        return false;
    g_autoptr(HalfRound) round = half_round_claim(reconciler->db, &reconciler->config->half->policy, name,
                                                  checker->hold_us, checker->latest, error);
    if (round == NULL || round->count == 0) {
        checker->ready_at_us = 0;
        return round != NULL;
    }
    asker->round = g_steal_pointer(&round);
    g_thread_pool_push(reconciler->pool, asker, NULL);
    return true;
}

static bool end_round(HalfReconciler *reconciler, Asker *asker, GError **error)
{
    g_autoptr(HalfRound) round = g_steal_pointer(&asker->round);
    Checker *checker = asker->checker;
    size_t failures = half_round_failures(round);
    checker->ready_at_us = g_get_monotonic_time() + (int64_t)failures * REST_PER_FAILURE_US;
    checker->latest = failures > 0 && !checker->latest;
    return half_round_record(round, reconciler->db, error);
}

/* Starts the rounds that are due, and shortens the sleep to when there will be more. */
static bool look(HalfReconciler *reconciler, int64_t *sleep_us, int64_t *rest_us, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GArray) queues = half_queues(reconciler->db, HALF_RESERVED, error);
    int64_t now_us = g_get_monotonic_time();
    *rest_us = CLAMP((now_us - began_us) * REST_PER_LOOK, SHORTEST_SLEEP_US, LONGEST_SLEEP_US);
    for (guint i = 0; queues != NULL && i < queues->len; i++) {
        const HalfQueue *queue = &g_array_index(queues, HalfQueue, i);
        /* One that is not in this config may be in another instance's. If it is in none, that alerts. */
        Checker *checker = g_hash_table_lookup(reconciler->checkers, queue->checker);
        if (checker == NULL)
            continue;
        if (queue->overdue_us >= 0 && checker->ready_at_us <= now_us &&
            !start_round(reconciler, checker, queue->checker, error))
            return false;
        *sleep_us = MIN(*sleep_us, MAX(-queue->overdue_us, checker->ready_at_us - now_us));
    }
    return queues != NULL;
}

static void report(HalfReconciler *reconciler, const GError *error)
{
    const char *database = reconciler->config->half->database;
    if (error != NULL && !reconciler->failing && !reconciler->stopping)
        g_warning("database %s: cannot check on half messages: %s", database, error->message);
    else if (error == NULL && reconciler->failing)
        g_message("database %s: checking on half messages again", database);
    reconciler->failing = error != NULL;
}

static void *work(void *data)
{
    HalfReconciler *reconciler = data;
    for (int64_t look_at_us = 0, rested_at_us = 0; !reconciler->stopping;) {
        int64_t wait_us = MAX(look_at_us, rested_at_us) - g_get_monotonic_time();
        void *returned = g_async_queue_timeout_pop(reconciler->returned, (guint64)MAX(wait_us, 0));
        g_autoptr(GError) error = NULL;
        if (reconciler->stopping)
            break;
        if (returned != NULL) {
            end_round(reconciler, returned, &error);
            look_at_us = 0;
        } else {
            /* What is reserved from now on is not due sooner than check_after. */
            int64_t sleep_us = MIN(reconciler->config->half->policy.check_after_us, LONGEST_SLEEP_US);
            int64_t rest_us = 0;
            bool looked = look(reconciler, &sleep_us, &rest_us, &error);
            look_at_us = g_get_monotonic_time() + (looked ? sleep_us : LONGEST_SLEEP_US);
            rested_at_us = g_get_monotonic_time() + rest_us;
        }
        report(reconciler, error);
    }
    return NULL;
}

static void interrupt_askers(G_GNUC_UNUSED void *name, void *checker, G_GNUC_UNUSED void *data)
{
    const Asker *askers = ((Checker *)checker)->askers;
    for (const Asker *asker = askers; asker < askers + ASKERS; asker++) {
        if (asker->loop != NULL)
            http_loop_wake(asker->loop);
        if (asker->business != NULL)
            db_interrupt(asker->business);
    }
}

static void checker_free(void *data)
{
    Checker *checker = data;
    for (Asker *asker = checker->askers; asker < checker->askers + ASKERS; asker++) {
        g_clear_pointer(&asker->round, half_round_free);
        g_clear_pointer(&asker->loop, http_loop_free);
        g_clear_pointer(&asker->business, db_free);
    }
    g_clear_pointer(&checker->callee, callee_free);
    g_free(checker);
}

static bool add_checkers(HalfReconciler *reconciler, const HalfCheckConfig *check, GError **error)
{
    for (char **name = check->databases; name != NULL && *name != NULL; name++) {
        Checker checker = {NULL, config_database(reconciler->config, *name), DATABASE_ROUND_US + HOLD_MARGIN_US};
        g_hash_table_insert(reconciler->checkers, g_strconcat(check->name, "/", *name, NULL),
                            g_memdup2(&checker, sizeof checker));
    }
    if (check->http == NULL)
        return true;
    Checker checker = {callee_new(&check->http->endpoint, check->http->secrets, error),
                       .hold_us = check->http->endpoint.timeout_us + HOLD_MARGIN_US};
    g_hash_table_insert(reconciler->checkers, g_strdup(check->name), g_memdup2(&checker, sizeof checker));
    if (checker.callee == NULL)
        g_prefix_error(error, "half.checks.%s: ", check->name);
    return checker.callee != NULL;
}

HalfReconciler *half_reconciler_new(const Config *config, GError **error)
{
    g_autoptr(HalfReconciler) reconciler = g_new0(HalfReconciler, 1);
    reconciler->config = config;
    reconciler->checkers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, checker_free);
    reconciler->returned = g_async_queue_new();
    reconciler->db = db_new(config_database(config, config->half->database)->url, DB_OPEN_EXISTING, error);
    for (guint i = 0; reconciler->db != NULL && i < config->half->checks->len; i++) {
        if (!add_checkers(reconciler, config->half->checks->pdata[i], error))
            return NULL;
    }
    return reconciler->db != NULL ? g_steal_pointer(&reconciler) : NULL;
}

void half_reconciler_start(HalfReconciler *reconciler)
{
    reconciler->pool = g_thread_pool_new(ask, reconciler, -1, false, NULL);
    reconciler->thread = g_thread_new("reconciler", work, reconciler);
}

void half_reconciler_free(HalfReconciler *reconciler)
{
    if (reconciler->thread != NULL) {
        reconciler->stopping = true;
        db_interrupt(reconciler->db);
        g_async_queue_push(reconciler->returned, reconciler);
        g_thread_join(reconciler->thread);
        g_hash_table_foreach(reconciler->checkers, interrupt_askers, NULL);
        g_thread_pool_free(reconciler->pool, false, true);
    }
    g_hash_table_unref(reconciler->checkers);
    g_async_queue_unref(reconciler->returned);
    db_free(reconciler->db);
    g_free(reconciler);
}
