#include "txn/crew.h"

typedef struct {
    Worker worker;
    Crew *crew;
    GThread *thread;
    CrewJob *job;
} Member;

struct Crew {
    GMutex *lock;
    const Participant *participant;
    int64_t timeout_us;
    int64_t most_workers;
    GPtrArray *members;
    GPtrArray *idle; /* the latest goes first, so that few connections stay open under a light load */
    GQueue waiting;
    bool interrupted;
    bool stopping;
};

Crew *crew_new(GMutex *lock, const Participant *participant, int64_t timeout_us, int64_t most_workers)
{
    Crew *crew = g_new(Crew, 1);
    *crew = (Crew){lock, participant, timeout_us, most_workers, g_ptr_array_new(), g_ptr_array_new()};
    return crew;
}

static void await_job(Member *member)
{
    Crew *crew = member->crew;
    GList *first = g_queue_pop_head_link(&crew->waiting);
    if (first != NULL) {
        member->job = first->data;
        member->job->waits_in = NULL;
        return;
    }
    g_ptr_array_add(crew->idle, member);
    int64_t hang_up_at_us = g_get_monotonic_time() + crew->timeout_us + SECOND;
    while (member->job == NULL && !crew->stopping) {
        if (hang_up_at_us == NEVER) {
            g_cond_wait(&member->worker.woken, crew->lock);
        } else if (!g_cond_wait_until(&member->worker.woken, crew->lock, hang_up_at_us)) {
            link_hang_up(member->worker.link); /* never waits */
            hang_up_at_us = NEVER;
        }
    }
}

static void *work(void *data)
{
    Member *member = data;
    g_mutex_lock(member->crew->lock);
    for (; member->job != NULL; await_job(member)) {
        CrewJob *job = g_steal_pointer(&member->job);
        job->run(job->data, &member->worker);
    }
    g_mutex_unlock(member->crew->lock);
    return NULL;
}

static void add_member(Crew *crew, CrewJob *job)
{
    Member *member = g_new(Member, 1);
    *member = (Member){{link_new(crew->participant, crew->timeout_us)}, crew, .job = job};
    if (crew->interrupted)
        link_interrupt(member->worker.link);
    g_cond_init(&member->worker.woken);
    g_ptr_array_add(crew->members, member);
    member->thread = g_thread_new("branch", work, member);
}

void crew_submit(Crew *crew, CrewJob *job)
{
    if (crew->idle->len > 0) {
        Member *member = g_ptr_array_steal_index_fast(crew->idle, crew->idle->len - 1);
        member->job = job;
        g_cond_signal(&member->worker.woken);
    } else if (crew->members->len < crew->most_workers) {
        add_member(crew, job);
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
    for (guint i = 0; i < crew->members->len; i++)
        link_interrupt(((Member *)crew->members->pdata[i])->worker.link);
}

void crew_free(Crew *crew)
{
    g_mutex_lock(crew->lock);
    crew->stopping = true;
    for (guint i = 0; i < crew->members->len; i++)
        g_cond_signal(&((Member *)crew->members->pdata[i])->worker.woken);
    g_mutex_unlock(crew->lock);
    for (guint i = 0; i < crew->members->len; i++) {
        g_autofree Member *member = crew->members->pdata[i];
        g_thread_join(member->thread);
        g_cond_clear(&member->worker.woken);
        link_free(member->worker.link);
    }
    g_ptr_array_unref(crew->members);
    g_ptr_array_unref(crew->idle);
    g_free(crew);
}
