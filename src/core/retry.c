#include "core/retry.h"

#include <glib.h>

RetryVerdict retry_decide(const RetryPolicy *policy, int64_t retry_count, int64_t retry_after_us, uint32_t jitter)
{
    if (retry_count >= policy->max_retries)
        return (RetryVerdict){.dead = true};
    int64_t step_us = policy->backoff_us[CLAMP(retry_count, 0, (int64_t)policy->steps - 1)];
    int64_t delay_us = (int64_t)((double)step_us * (0.9 + 0.2 * jitter / UINT32_MAX));
    return (RetryVerdict){.delay_us = MAX(MAX(delay_us, 1), MIN(retry_after_us, RETRY_AFTER_MAX_US))};
}
