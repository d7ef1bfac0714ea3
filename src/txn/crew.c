#include "txn/crew.h"

struct Worker {
    Link *link;
    Crew *crew;
    CrewJob *job;
    Fiber *fiber; /* or else the next two */
    GThread *thread;
    GCond woken;
};

struct Crew {
    GMutex *lock;
    FiberHost *host;
    const Participant *participant;
    int64_t timeout_us;
    int64_t most_workers;
    GPtrArray *workers;
    GPtrArray *idle; /* the latest goes first, so that few connections stay open under a light load */
    GQueue waiting;
    bool interrupted;
    bool stopping;
};

Crew *crew_new(GMutex *lock, FiberHost *host, const Participant *participant, int64_t timeout_us, int64_t most_workers)
{
    Crew *crew = g_new(Crew, 1);
    *crew = (Crew){lock, host, participant, timeout_us, most_workers, g_ptr_array_new(), g_ptr_array_new()};
    return crew;
}

Link *worker_link(const Worker *worker)
{
    return worker->link;
}

void worker_wait(Worker *worker, int64_t until_us)
{
    GMutex *lock = worker->crew->lock;
    if (worker->fiber != NULL) {
        g_mutex_unlock(lock);
        fiber_wait(-1, 0, until_us);
        g_mutex_lock(lock);
    } else if (until_us == NEVER) {
        g_cond_wait(&worker->woken, lock);
    } else {
        g_cond_wait_until(&worker->woken, lock, until_us);
    }
}

void worker_wake(Worker *worker)
{
    if (worker->fiber != NULL)
        fiber_wake(worker->fiber);
    else
        g_cond_signal(&worker->woken);
}

static void await_job(Worker *worker)
{
    Crew *crew = worker->crew;
    GList *first = g_queue_pop_head_link(&crew->waiting);
    if (first != NULL) {
        worker->job = first->data;
        worker->job->waits_in = NULL;
        return;
    }
    g_ptr_array_add(crew->idle, worker);
    int64_t hang_up_at_us = g_get_monotonic_time() + crew->timeout_us + SECOND;
    while (worker->job == NULL && !crew->stopping) {
        worker_wait(worker, hang_up_at_us);
        if (g_get_monotonic_time() >= hang_up_at_us) {
            link_hang_up(worker->link); /* never waits */
            hang_up_at_us = NEVER;
        }
    }
}

static void *work(void *data)
{
    Worker *worker = data;
    g_mutex_lock(worker->crew->lock);
    for (; worker->job != NULL; await_job(worker)) {
        CrewJob *job = g_steal_pointer(&worker->job);
        job->run(job->data, worker);
    }
    g_mutex_unlock(worker->crew->lock);
    return NULL;
}

static void add_worker(Crew *crew, CrewJob *job)
{
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){link_new(crew->participant, crew->timeout_us), crew, job};
    if (crew->interrupted)
        link_interrupt(worker->link);
    g_cond_init(&worker->woken);
    g_ptr_array_add(crew->workers, worker);
    if (crew->participant->callee == NULL)
        worker->fiber = fiber_new(crew->host, work, worker);
    else
        worker->thread = g_thread_new("branch", work, worker);
}

void crew_submit(Crew *crew, CrewJob *job)
{
    if (crew->idle->len > 0) {
        Worker *worker = g_ptr_array_steal_index_fast(crew->idle, crew->idle->len - 1);
        worker->job = job;
        worker_wake(worker);
    } else if (crew->workers->len < crew->most_workers) {
        add_worker(crew, job);
    } else {
        job->waits_in = crew;
        job->place = (GList){job};
        g_queue_push_tail_link(&crew->waiting, &job->place);
    }
}

bool crew_withdraw(CrewJob *job)
{
    Crew *crew = g_steal_pointer(&job->waits_in);
    if (crew != NULL)
        g_queue_unlink(&crew->waiting, &job->place);
    return crew != NULL;
}

void crew_interrupt(Crew *crew)
{
    crew->interrupted = true;
    for (guint i = 0; i < crew->workers->len; i++) {
        Worker *worker = crew->workers->pdata[i];
        link_interrupt(worker->link);
        worker_wake(worker);
    }
}

void crew_free(Crew *crew)
{
    g_mutex_lock(crew->lock);
    crew->stopping = true;
    for (guint i = 0; i < crew->workers->len; i++)
        worker_wake(crew->workers->pdata[i]);
    g_mutex_unlock(crew->lock);
    for (guint i = 0; i < crew->workers->len; i++) {
        g_autofree Worker *worker = crew->workers->pdata[i];
        g_clear_pointer(&worker->fiber, fiber_join);
        g_clear_pointer(&worker->thread, g_thread_join);
        g_cond_clear(&worker->woken);
        link_free(worker->link);
    }
    g_ptr_array_unref(crew->workers);
    g_ptr_array_unref(crew->idle);
    g_free(crew);
}
