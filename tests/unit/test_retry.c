#include "core/retry.h"
#include "random.h"

static void test_the_default_schedule(void)
{
    const RetryPolicy policy = {{MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE}, 4, 8};
    const int64_t minutes[] = {1, 3, 10, 30, 30, 30, 30, 30};
    for (int64_t count = 0; count < 8; count++) {
        g_assert_false(retry_decide(&policy, count, 0, 0).dead);
        g_assert_cmpfloat_with_epsilon(retry_decide(&policy, count, 0, 0).delay_us, minutes[count] * 54 * SECOND, 2);
        g_assert_cmpfloat_with_epsilon(retry_decide(&policy, count, 0, UINT32_MAX).delay_us,
                                       minutes[count] * 66 * SECOND, 2);
    }
    g_assert_true(retry_decide(&policy, 8, 0, 0).dead);
}

static void test_delays_stay_near_their_step_at_any_count(void)
{
    static const int64_t COUNTS[] = {0, 1, 2, 7, 8, 30, 31, 32, 63, 64, 10000, INT32_MAX, INT64_MAX - 1};
    for (int round = 0; round < ROUNDS; round++) {
        RetryPolicy policy = {.steps = (size_t)random_below(RETRY_MAX_STEPS) + 1};
        for (size_t i = 0; i < policy.steps; i++)
            policy.backoff_us[i] = 1 + (random_below(RETRY_MAX_DELAY_US) >> random_below(42));
        policy.max_retries = RANDOM_ITEM(COUNTS) + random_below(2);
        int64_t count = RANDOM_ITEM(COUNTS);

        RetryVerdict verdict = retry_decide(&policy, count, 0, (uint32_t)random_bits());
        g_assert_cmpint(verdict.dead, ==, count >= policy.max_retries);
        if (verdict.dead)
            continue;
        int64_t step_us = policy.backoff_us[MIN(count, (int64_t)policy.steps - 1)];
        g_assert_cmpint(verdict.delay_us, >, 0);
        g_assert_cmpint(ABS(verdict.delay_us - step_us), <=, step_us / 10 + 2);
    }
}

static void test_retry_after_only_lengthens_and_is_capped(void)
{
    const RetryPolicy policy = {{MINUTE}, 1, 1};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t asked_us = random_below(INT64_MAX) >> random_below(63);
        uint32_t jitter = (uint32_t)random_bits();
        int64_t own_us = retry_decide(&policy, 0, 0, jitter).delay_us;
        g_assert_cmpint(retry_decide(&policy, 0, asked_us, jitter).delay_us, ==, CLAMP(asked_us, own_us, DAY));
        g_assert_true(retry_decide(&policy, 1, asked_us, jitter).dead);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/retry/the_default_schedule", test_the_default_schedule);
    g_test_add_func("/retry/delays_stay_near_their_step_at_any_count", test_delays_stay_near_their_step_at_any_count);
    g_test_add_func("/retry/retry_after_only_lengthens_and_is_capped", test_retry_after_only_lengthens_and_is_capped);
    return g_test_run();
}
