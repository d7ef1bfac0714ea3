/* Lets threads wait until nothing holds it: until other threads have ended, say, or a stop has come. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it is open. */
typedef struct {
    GMutex lock;
    GCond opened;
    size_t holds;
} Latch;

void latch_hold(Latch *latch);
void latch_release(Latch *latch);

/* True once it is open, false if the monotonic deadline comes first. */
bool latch_await(Latch *latch, int64_t deadline_us);

/* Once no other thread can be in a call to it. */
void latch_clear(Latch *latch);
