/* The relay's timers. Those due at the same time fire in the order they were set, which keeps a simulation repeatable.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    GSequence *pending;
    uint64_t sets;
    int64_t now_us;
} Timers;

typedef struct {
    Timers *timers;
    void (*fire)(void *data);
    void *data;
    GSequenceIter *place; /* NULL unless it is set */
    int64_t at_us;
    uint64_t order;
} Timer;

/* Fires what is due at timers->now_us, and returns the time of the next, or NEVER. */
int64_t timers_fire(Timers *timers);

/* It will fire no later than this. */
void timer_set(Timer *timer, int64_t at_us);
void timer_set_in(Timer *timer, int64_t delay_us);
void timer_cancel(Timer *timer);
