/* How fast a route may send: its rate limit, and the throttle that a run of failures turns on. Times are monotonic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/units.h"

#define THROTTLE_AFTER_FAILURES 20

typedef struct {
    bool enabled;
    int64_t failures; /* in a row */
    bool unavailable; /* the last failure was the destination's, not a message's */
    int64_t since_us;
    int64_t probes;
    int64_t last_attempt_us;
    double rate_allows_at_us;
} Throttle;

bool throttle_is_on(const Throttle *throttle);

void throttle_succeeded(Throttle *throttle);
void throttle_failed(Throttle *throttle, bool unavailable, int64_t now_us);

/* Carries on where another instance was throttled: the first attempt may go at once. */
void throttle_inherit(Throttle *throttle, int64_t now_us);

/* The earliest time for the next request. `share` is this instance's part of the route, above 0 and at most 1. */
int64_t throttle_allows_at(const Throttle *throttle, double share);

/* Counts a request. messages_per_second is this instance's limit, or 0. */
void throttle_spend(Throttle *throttle, size_t messages, double messages_per_second, int64_t now_us);
