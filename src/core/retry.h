/* The retry schedule. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/units.h"

#define RETRY_MAX_STEPS 32
#define RETRY_MAX_DELAY_US (30 * DAY)
#define RETRY_AFTER_MAX_US DAY /* a destination cannot park a message for longer */

typedef struct {
    int64_t backoff_us[RETRY_MAX_STEPS]; /* each 1 to RETRY_MAX_DELAY_US; the last one repeats */
    size_t steps;                        /* at least 1 */
    int64_t max_retries;
} RetryPolicy;

typedef struct {
    bool dead;
    int64_t delay_us;
} RetryVerdict;

/* What follows a failed attempt, when retry_count retries were scheduled before it. retry_after_us may be 0. */
RetryVerdict retry_decide(const RetryPolicy *policy, int64_t retry_count, int64_t retry_after_us, uint32_t jitter);
