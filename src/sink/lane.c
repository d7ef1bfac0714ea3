#include "sink/lane.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "sink/sink_type.h"

struct Lane {
    Sink *sink;
    DeliveriesDone done;
    void *data;
    GThread *thread;
    int news;
    GPtrArray *gathered; /* the caller's thread only */
    _Atomic bool ended;

    GMutex lock; /* for the rest */
    GPtrArray *inbox;
    size_t unreported;
    bool retired;
    bool stopping;
};

int lane_fd(const Lane *lane)
{
    return lane->news;
}

static bool is_over(const Lane *lane)
{
    return lane->stopping || (lane->retired && lane->unreported == 0);
}

bool lane_take(Lane *lane, GPtrArray *deliveries)
{
    eventfd_t ignored = 0;
    eventfd_read(lane->news, &ignored);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lane->lock);
    g_ptr_array_extend(deliveries, lane->inbox, NULL, NULL);
    g_ptr_array_set_size(lane->inbox, 0);
    return !is_over(lane);
}

void lane_report(Lane *lane, GPtrArray *deliveries)
{
    if (deliveries->len == 0)
        return;
    lane->done((Delivery **)deliveries->pdata, deliveries->len, lane->data);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lane->lock);
    lane->unreported -= deliveries->len;
    g_ptr_array_set_size(deliveries, 0);
    if (is_over(lane))
        eventfd_write(lane->news, 1);
}

static void *run(void *data)
{
    Lane *lane = data;
    lane->sink->type->run(lane->sink->state, lane);
    lane->ended = true;
    return NULL;
}

Lane *lane_start(Sink *sink, DeliveriesDone done, void *data)
{
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.sink = g_atomic_rc_box_acquire(sink),
                   .done = done,
                   .data = data,
                   .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                   .gathered = g_ptr_array_new(),
                   .inbox = g_ptr_array_new()};
    if (lane->news < 0)
        g_error("cannot start a sender: %s", g_strerror(errno));
    lane->thread = g_thread_new("lane", run, lane);
    return lane;
}

void lane_add(Lane *lane, Delivery *delivery)
{
    g_ptr_array_add(lane->gathered, delivery);
}

void lane_flush(Lane *lane)
{
    if (lane->gathered->len == 0)
        return;
    g_mutex_lock(&lane->lock);
    g_ptr_array_extend(lane->inbox, lane->gathered, NULL, NULL);
    lane->unreported += lane->gathered->len;
    g_mutex_unlock(&lane->lock);
    g_ptr_array_set_size(lane->gathered, 0);
    eventfd_write(lane->news, 1);
}

static void announce(Lane *lane, bool *flag)
{
    lane_flush(lane);
    g_mutex_lock(&lane->lock);
    *flag = true;
    g_mutex_unlock(&lane->lock);
    eventfd_write(lane->news, 1);
}

void lane_retire(Lane *lane)
{
    announce(lane, &lane->retired);
}

bool lane_has_ended(Lane *lane)
{
    return lane->ended;
}

void lane_stop(Lane *lane)
{
    announce(lane, &lane->stopping);
}

void lane_free(Lane *lane)
{
    g_thread_join(lane->thread);
    g_assert(lane->unreported == 0);
    lane->sink->lane = NULL;
    sink_unref(lane->sink);
    close(lane->news);
    g_ptr_array_unref(lane->gathered);
    g_ptr_array_unref(lane->inbox);
    g_mutex_clear(&lane->lock);
    g_free(lane);
}
