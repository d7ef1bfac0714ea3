#include "relay/timers.h"

#include "core/units.h"

static int compare_timers(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Timer *a = left;
    const Timer *b = right;
    if (a->at_us != b->at_us)
        return a->at_us < b->at_us ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void timer_set(Timer *timer, int64_t at_us)
{
    at_us = MAX(at_us, timer->timers->now_us);
    if (at_us == NEVER || (timer->place != NULL && timer->at_us <= at_us))
        return;
    timer_cancel(timer);
    timer->at_us = at_us;
    timer->order = timer->timers->sets++;
    timer->place = g_sequence_insert_sorted(timer->timers->pending, timer, compare_timers, NULL);
}

void timer_set_in(Timer *timer, int64_t delay_us)
{
    timer_set(timer, timer->timers->now_us + delay_us);
}

void timer_cancel(Timer *timer)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
}

int64_t timers_fire(Timers *timers)
{
    while (!g_sequence_is_empty(timers->pending)) {
        Timer *timer = g_sequence_get(g_sequence_get_begin_iter(timers->pending));
        if (timer->at_us > timers->now_us)
            return timer->at_us;
        timer_cancel(timer);
        timer->fire(timer->data);
    }
    return NEVER;
}
