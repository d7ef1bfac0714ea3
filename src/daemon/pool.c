#include "daemon/pool.h"

#include "daemon/worker_kinds.h"

typedef struct {
    Pool *pool;
    GAsyncQueue *queue;
    Db *db;
    GThread *thread;
} Worker;

struct Pool {
    Mailbox *mailbox;
    GAsyncQueue *queues[LANE_COUNT]; /* Job, or the pool itself to end a worker */
    Worker workers[G_N_ELEMENTS(WORKER_KINDS)];
};

static void *work(void *data)
{
    Worker *worker = data;
    for (void *job = NULL; (job = g_async_queue_pop(worker->queue)) != worker->pool;) {
        job_run(job, worker->db);
        mailbox_post_job(worker->pool->mailbox, job);
    }
    return NULL;
}

Pool *pool_new(const char *url, Mailbox *mailbox, GError **error)
{
    Pool *pool = g_new0(Pool, 1);
    pool->mailbox = mailbox;
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        pool->queues[lane] = g_async_queue_new();
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++) {
        Worker *worker = &pool->workers[i];
        *worker = (Worker){pool, pool->queues[WORKER_KINDS[i].lane], db_new(url, DB_OPEN_EXISTING, error)};
        if (worker->db == NULL) {
            pool_free(pool);
            return NULL;
        }
        db_keep_session(worker->db);
        if (WORKER_KINDS[i].lane == LANE_LEASES)
            db_set_timeout(worker->db, WORKER_KINDS[i].timeout_us);
        else
            db_set_growing_timeout(worker->db, WORKER_KINDS[i].timeout_us);
        /* The first renews the leases every second, so it is the first to find a new primary. */
        if (i > 0)
            db_follow(worker->db, pool->workers[0].db);
        worker->thread = g_thread_new(WORKER_KINDS[i].name, work, worker);
    }
    return pool;
}

void pool_submit(Pool *pool, Lane lane, Job *job)
{
    g_async_queue_push(pool->queues[lane], job);
}

void pool_stop(Pool *pool)
{
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++) {
        if (pool->workers[i].thread != NULL) {
            db_interrupt(pool->workers[i].db);
            g_async_queue_push(pool->workers[i].queue, pool);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++)
        g_clear_pointer(&pool->workers[i].thread, g_thread_join);
}

void pool_free(Pool *pool)
{
    pool_stop(pool);
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++)
        g_clear_pointer(&pool->workers[i].db, db_free);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        g_async_queue_unref(pool->queues[lane]);
    g_free(pool);
}
