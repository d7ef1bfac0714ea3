/* Red line 2. */
#include "ops/doctor/retries.h"

#include <inttypes.h>

#include "core/timestamp.h"
#include "ops/doctor/exam.h"

#define MOST_RETRIES 100
#define LEAST_DEAD_RETENTION_US (7 * DAY)

int64_t retries_span_us(const RouteConfig *route)
{
    const RetryPolicy *retry = &route->retry;
    int64_t limit_us = MIN(route->expire_after_us, DURATION_MAX_US);
    int64_t span_us = 0;
    for (int64_t i = 0; i < retry->max_retries && span_us < limit_us; i++)
        span_us += retry->backoff_us[MIN((size_t)i, retry->steps - 1)];
    return MIN(span_us, limit_us);
}

static bool check_backoff(Exam *exam, G_GNUC_UNUSED GError **error)
{
    const RetryPolicy *retry = &exam->route->retry;
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);
    bool falls = false;
    /* A wait past the last retry never comes. */
    size_t used = retry->max_retries > 1 ? MIN(retry->steps, (size_t)retry->max_retries) : retry->steps;
    for (size_t i = 0; i < used; i++) {
        g_ptr_array_add(steps, exam_duration(retry->backoff_us[i]));
        falls |= i > 0 && retry->backoff_us[i] < retry->backoff_us[i - 1];
    }
    bool grows = !falls && retry->backoff_us[used - 1] > retry->backoff_us[0];
    g_autofree char *waits = exam_list(steps);
    return exam_find(exam, grows ? VERDICT_PASS : VERDICT_FAIL,
                     "list waits that rise under retry.backoff, such as the default [1m, 3m, 10m, 30m]",
                     "the waits are %s", waits);
}

static bool check_cap(Exam *exam, G_GNUC_UNUSED GError **error)
{
    const RouteConfig *route = exam->route;
    if (route->retry.max_retries == 0)
        return exam_find(exam, VERDICT_WARN, "raise retry.max_retries; the default is 8",
                         "max_retries is 0, so one timeout makes a dead letter");
    bool capped = route->retry.max_retries <= MOST_RETRIES || route->expire_after_us != NEVER;
    g_autofree char *span = exam_duration(retries_span_us(route));
    return exam_find(exam, capped ? VERDICT_PASS : VERDICT_FAIL,
                     "lower retry.max_retries to " G_STRINGIFY(MOST_RETRIES) " or less, or set expire_after",
                     "a message is dead after at most %" PRId64 " retries, in about %s", route->retry.max_retries,
                     span);
}

static bool check_dead_retention(Exam *exam, G_GNUC_UNUSED GError **error)
{
    int64_t kept_us = exam->config->retention.dead_us;
    g_autofree char *kept = exam_duration(kept_us);
    if (kept_us == NEVER)
        return exam_pass(exam, "retention.dead is forever");
    return exam_find(exam, kept_us < LEAST_DEAD_RETENTION_US ? VERDICT_FAIL : VERDICT_WARN,
                     "set retention.dead to forever, or to 7d at the least",
                     "a dead letter that nobody has dealt with is discarded after %s", kept);
}

static const Check CHECKS[] = {
    {"backoff", "The wait between retries grows", SCOPE_ROUTE, check_backoff},
    {"retry_cap", "Retries are capped", SCOPE_ROUTE, check_cap},
    {"dead_retention", "Dead letters are kept", SCOPE_CONFIG, check_dead_retention},
    {0},
};

const Group RETRIES_GROUP = {2, "retries", "Backoff grows, retries are capped, dead letters are kept", CHECKS};
