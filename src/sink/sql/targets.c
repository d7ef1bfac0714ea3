/*
 * Half of a target's connections are kept for routes that have nothing running and whose last job was quick. So routes
 * that hang, however many, leave room for the others (G6).
 */
#include "sink/sql/targets.h"

#define MAX_WORKERS 8
#define SHARED_WORKERS (MAX_WORKERS / 2)
#define IDLE_LIFE_US MINUTE
#define CONTENDED_US (10 * MINUTE)

struct Targets {
    GMutex lock;        /* for all targets and tenants too */
    GHashTable *by_url; /* Target */
    GCond worker_left;
    unsigned workers;
    bool stopping;
};

struct Target {
    Targets *targets;
    char *url;
    GQueue jobs;
    GCond has_work;
    GPtrArray *connections; /* Db, to interrupt */
    unsigned workers;
    unsigned busy;
    int64_t contended_until_us;
};

static bool is_late(const Target *target, const TargetJob *job, int64_t now_us)
{
    return target->targets->stopping || now_us >= job->start_by_us;
}

static GList *next_job(const Target *target)
{
    int64_t now_us = g_get_monotonic_time();
    for (GList *link = target->jobs.head; link != NULL; link = link->next) {
        const TargetJob *job = link->data;
        if (target->busy < SHARED_WORKERS || (job->tenant->running == 0 && !job->tenant->slow) ||
            is_late(target, job, now_us))
            return link;
    }
    return NULL;
}

/* NULL once the worker is to end. */
static TargetJob *await_job(Target *target)
{
    int64_t idle_until_us = g_get_monotonic_time() + IDLE_LIFE_US;
    GList *link = NULL;
    while ((link = next_job(target)) == NULL) {
        if (target->targets->stopping || g_get_monotonic_time() >= idle_until_us)
            return NULL;
        g_cond_wait_until(&target->has_work, &target->targets->lock, idle_until_us);
    }
    TargetJob *job = link->data;
    g_queue_delete_link(&target->jobs, link);
    return job;
}

static void *work(void *data);

/* A worker that takes a job calls this again, so that one call for each job is enough. */
static void find_worker(Target *target)
{
    if (next_job(target) == NULL)
        return;
    if (target->workers > target->busy) {
        g_cond_signal(&target->has_work);
    } else if (target->workers < MAX_WORKERS) {
        target->workers++;
        target->targets->workers++;
        g_thread_unref(g_thread_new("sql", work, target));
    }
}

/* Called with the lock, which it lets go of meanwhile. */
static void run_job(Target *target, TargetJob *job, Db *db, const GError *no_db)
{
    GMutex *lock = &target->targets->lock;
    g_autoptr(GError) late = NULL;
    if (is_late(target, job, g_get_monotonic_time()))
        late = g_error_new_literal(DB_ERROR, DB_ERROR_UNAVAILABLE, "no connection was free in time");
    target->busy++;
    job->tenant->running++;
    find_worker(target);
    g_mutex_unlock(lock);
    bool slow = job->run(job, late == NULL ? db : NULL, late != NULL ? late : no_db);
    g_mutex_lock(lock);
    target->busy--;
    job->tenant->running--;
    if (late == NULL)
        job->tenant->slow = slow;
    g_mutex_unlock(lock);
    job->done(job);
    g_mutex_lock(lock);
}

static void *work(void *data)
{
    Target *target = data;
    Targets *targets = target->targets;
    GError *no_db = NULL;
    Db *db = db_new(target->url, DB_OPEN_FOR_USERS, &no_db);
    g_mutex_lock(&targets->lock);
    if (db != NULL)
        g_ptr_array_add(target->connections, db);
    for (TargetJob *job = NULL; (job = await_job(target)) != NULL;)
        run_job(target, job, db, no_db);
    g_ptr_array_remove(target->connections, db);
    target->workers--;
    g_mutex_unlock(&targets->lock);

    db_free(db);
    g_clear_error(&no_db);
    g_mutex_lock(&targets->lock);
    targets->workers--;
    g_cond_signal(&targets->worker_left);
    g_mutex_unlock(&targets->lock);
    return NULL;
}

void target_submit(Target *target, TargetJob *job)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&target->targets->lock);
    g_queue_push_tail(&target->jobs, job);
    find_worker(target);
}

void target_note_deadlock(Target *target)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&target->targets->lock);
    target->contended_until_us = g_get_monotonic_time() + CONTENDED_US;
}

bool target_is_contended(Target *target)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&target->targets->lock);
    return g_get_monotonic_time() < target->contended_until_us;
}

static void target_free(void *data)
{
    Target *target = data;
    g_ptr_array_unref(target->connections);
    g_cond_clear(&target->has_work);
    g_free(target->url);
    g_free(target);
}

Target *targets_get(Targets *targets, const char *url)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&targets->lock);
    Target *target = g_hash_table_lookup(targets->by_url, url);
    if (target == NULL) {
        target = g_new(Target, 1);
        *target = (Target){targets, g_strdup(url), .connections = g_ptr_array_new()};
        g_cond_init(&target->has_work);
        g_hash_table_insert(targets->by_url, target->url, target);
    }
    return target;
}

Targets *targets_new(void)
{
    Targets *targets = g_new0(Targets, 1);
    g_mutex_init(&targets->lock);
    g_cond_init(&targets->worker_left);
    targets->by_url = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, target_free);
    return targets;
}

void targets_stop(Targets *targets)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&targets->lock);
    targets->stopping = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, targets->by_url);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        Target *target = value;
        for (guint i = 0; i < target->connections->len; i++)
            db_interrupt(target->connections->pdata[i]);
        g_cond_broadcast(&target->has_work);
    }
    while (targets->workers > 0)
        g_cond_wait(&targets->worker_left, &targets->lock);
}

void targets_free(Targets *targets)
{
    g_hash_table_unref(targets->by_url);
    g_cond_clear(&targets->worker_left);
    g_mutex_clear(&targets->lock);
    g_free(targets);
}
