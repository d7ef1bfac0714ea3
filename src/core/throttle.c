#include "core/throttle.h"

#include <glib.h>

#define PROBE_GAP_MAX_US (5 * SECOND)
#define FIRST_RATE 50.0
#define LAST_RATE 1.0
#define SLOWING_US (5 * MINUTE)
/* A late timer may catch up by this much; time spent idle earns no burst. */
#define CATCH_UP_US (10 * MILLISECOND)

bool throttle_is_on(const Throttle *throttle)
{
    return throttle->enabled && throttle->failures >= THROTTLE_AFTER_FAILURES;
}

void throttle_succeeded(Throttle *throttle)
{
    throttle->failures = 0;
}

void throttle_failed(Throttle *throttle, bool unavailable, int64_t now_us)
{
    throttle->unavailable = unavailable;
    if (++throttle->failures == THROTTLE_AFTER_FAILURES) {
        throttle->since_us = throttle->last_attempt_us = now_us;
        throttle->probes = 0;
    }
}

void throttle_inherit(Throttle *throttle, int64_t now_us)
{
    throttle->failures = THROTTLE_AFTER_FAILURES - 1;
    throttle_failed(throttle, true, now_us);
    throttle->last_attempt_us = now_us - PROBE_GAP_MAX_US;
}

static double gap_us(const Throttle *throttle, double share)
{
    if (throttle->unavailable)
        return MIN((double)((throttle->probes + 1) * SECOND) / share, (double)PROBE_GAP_MAX_US);
    double slowed = MIN((double)(throttle->last_attempt_us - throttle->since_us) / (double)SLOWING_US, 1.0);
    return (double)SECOND / (FIRST_RATE - (FIRST_RATE - LAST_RATE) * MAX(slowed, 0.0)) / share;
}

int64_t throttle_allows_at(const Throttle *throttle, double share)
{
    int64_t at_us = (int64_t)throttle->rate_allows_at_us;
    if (throttle_is_on(throttle))
        at_us = MAX(at_us, throttle->last_attempt_us + (int64_t)gap_us(throttle, share));
    return at_us;
}

void throttle_spend(Throttle *throttle, size_t messages, double messages_per_second, int64_t now_us)
{
    throttle->last_attempt_us = now_us;
    throttle->probes++;
    if (messages_per_second > 0) {
        throttle->rate_allows_at_us = MAX(throttle->rate_allows_at_us, (double)(now_us - CATCH_UP_US)) +
                                      (double)messages * (double)SECOND / messages_per_second;
    }
}
