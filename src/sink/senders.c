/*
 * The sending threads. There is one for each core, but only as many get work as the load needs:
 * each thread in use needs wake-ups and connections of its own.
 */
#include <pthread.h>
#include <time.h>

#include "sink/sink_type.h"

#define REVIEW_INTERVAL_US (50 * MILLISECOND)
#define BUSY_PERCENT 80 /* of a core for each thread in use; past it, one more is used */

typedef struct {
    Sink *sink;
    Delivery *delivery;
} Task;

struct Sender {
    Senders *senders;
    GThread *thread;
    HttpLoop *loop;
    GPtrArray *finished; /* Delivery; the sender's thread only */

    GMutex lock;   /* for what follows */
    GArray *inbox; /* Task */
    bool asleep;
    bool stopping;
    bool has_clock;
    clockid_t cpu_clock;
};

struct Senders {
    DeliveriesDone done;
    void *data;
    Sender *all;
    Targets *targets;
    GPtrArray *lanes;
    unsigned count;
    unsigned in_use;
    unsigned next;
    bool stopped;
    GArray *gathered; /* Task */
    int64_t reviewed_at_us;
    int64_t reviewed_cpu_us;
};

HttpLoop *sender_loop(const Sender *sender)
{
    return sender->loop;
}

Targets *senders_targets(const Senders *senders)
{
    return senders->targets;
}

void senders_report(Senders *senders, Delivery *delivery)
{
    senders->done(&delivery, 1, senders->data);
}

void sender_finish(Sender *sender, Sink *sink, Delivery *delivery)
{
    g_ptr_array_add(sender->finished, delivery);
    sink_unref(sink);
}

static void report_finished(Sender *sender)
{
    if (sender->finished->len == 0)
        return;
    sender->senders->done((Delivery **)sender->finished->pdata, sender->finished->len, sender->senders->data);
    g_ptr_array_set_size(sender->finished, 0);
}

static void *run_sender(void *data)
{
    Sender *sender = data;
    g_mutex_lock(&sender->lock);
    sender->has_clock = pthread_getcpuclockid(pthread_self(), &sender->cpu_clock) == 0;
    g_mutex_unlock(&sender->lock);

    g_autoptr(GArray) tasks = g_array_new(false, false, sizeof(Task));
    for (bool stopping = false; !stopping;) {
        g_mutex_lock(&sender->lock);
        GArray *taken = sender->inbox;
        sender->inbox = tasks;
        tasks = taken;
        stopping = sender->stopping;
        bool idle = sender->asleep = tasks->len == 0 && !stopping;
        g_mutex_unlock(&sender->lock);

        for (unsigned i = 0; i < tasks->len; i++) {
            Task task = g_array_index(tasks, Task, i);
            task.sink->type->start(task.sink->state, sender, task.sink, task.delivery);
        }
        g_array_set_size(tasks, 0);
        http_loop_turn(sender->loop, idle);
        report_finished(sender);
    }
    http_loop_cancel_all(sender->loop);
    report_finished(sender);
    return NULL;
}

Senders *senders_new(DeliveriesDone done, void *data)
{
    Senders *senders = g_new(Senders, 1);
    *senders = (Senders){
        .done = done,
        .data = data,
        .targets = targets_new(),
        .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free),
        .count = g_get_num_processors(),
        .in_use = 1,
        .gathered = g_array_new(false, false, sizeof(Task)),
    };
    senders->all = g_new0(Sender, senders->count);
    for (Sender *sender = senders->all; sender < senders->all + senders->count; sender++) {
        sender->senders = senders;
        sender->loop = http_loop_new();
        sender->finished = g_ptr_array_new();
        sender->inbox = g_array_new(false, false, sizeof(Task));
        g_mutex_init(&sender->lock);
        sender->thread = g_thread_new("sender", run_sender, sender);
    }
    return senders;
}

void sink_send(Sink *sink, Delivery *delivery)
{
    Senders *senders = sink->senders;
    g_assert(!senders->stopped);
    if (sink->type->run != NULL) {
        if (sink->lane == NULL)
            g_ptr_array_add(senders->lanes, sink->lane = lane_start(sink, senders->done, senders->data));
        lane_add(sink->lane, delivery);
        return;
    }
    Task task = {g_atomic_rc_box_acquire(sink), delivery};
    g_array_append_val(senders->gathered, task);
}

static int64_t cpu_time_us(Sender *sender)
{
    struct timespec time = {0};
    g_mutex_lock(&sender->lock);
    if (sender->has_clock)
        clock_gettime(sender->cpu_clock, &time);
    g_mutex_unlock(&sender->lock);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static void review_load(Senders *senders)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t elapsed_us = now_us - senders->reviewed_at_us;
    if (elapsed_us < REVIEW_INTERVAL_US)
        return;
    int64_t cpu_us = 0;
    for (unsigned i = 0; i < senders->count; i++)
        cpu_us += cpu_time_us(&senders->all[i]);
    int64_t needed = 1 + (cpu_us - senders->reviewed_cpu_us) * 100 / (elapsed_us * BUSY_PERCENT);
    senders->in_use = (unsigned)CLAMP(needed, 1, senders->count);
    senders->reviewed_at_us = now_us;
    senders->reviewed_cpu_us = cpu_us;
}

static void hand_over(Sender *sender, const Task *tasks, unsigned count)
{
    g_mutex_lock(&sender->lock);
    g_array_append_vals(sender->inbox, tasks, count);
    bool asleep = sender->asleep;
    sender->asleep = false;
    g_mutex_unlock(&sender->lock);
    if (asleep)
        http_loop_wake(sender->loop);
}

static void flush_lanes(GPtrArray *lanes)
{
    for (guint i = lanes->len; i-- > 0;) {
        if (lane_has_ended(lanes->pdata[i]))
            g_ptr_array_remove_index_fast(lanes, i);
        else
            lane_flush(lanes->pdata[i]);
    }
}

void senders_flush(Senders *senders)
{
    flush_lanes(senders->lanes);
    GArray *tasks = senders->gathered;
    if (tasks->len == 0)
        return;
    review_load(senders);
    unsigned share = (tasks->len + senders->in_use - 1) / senders->in_use;
    for (unsigned first = 0; first < tasks->len; first += share) {
        senders->next = (senders->next + 1) % senders->in_use;
        hand_over(&senders->all[senders->next], &g_array_index(tasks, Task, first), MIN(share, tasks->len - first));
    }
    g_array_set_size(tasks, 0);
}

void senders_stop(Senders *senders)
{
    if (senders->stopped)
        return;
    senders_flush(senders);
    senders->stopped = true;
    for (guint i = 0; i < senders->lanes->len; i++)
        lane_stop(senders->lanes->pdata[i]);
    for (Sender *sender = senders->all; sender < senders->all + senders->count; sender++) {
        g_mutex_lock(&sender->lock);
        sender->stopping = true;
        g_mutex_unlock(&sender->lock);
        http_loop_wake(sender->loop);
        g_thread_join(sender->thread);
        http_loop_free(sender->loop);
    }
    targets_stop(senders->targets);
    g_ptr_array_set_size(senders->lanes, 0);
}

void senders_free(Senders *senders)
{
    senders_stop(senders);
    for (Sender *sender = senders->all; sender < senders->all + senders->count; sender++) {
        g_ptr_array_unref(sender->finished);
        g_array_unref(sender->inbox);
        g_mutex_clear(&sender->lock);
    }
    targets_free(senders->targets);
    g_ptr_array_unref(senders->lanes);
    g_array_unref(senders->gathered);
    g_free(senders->all);
    g_free(senders);
}
