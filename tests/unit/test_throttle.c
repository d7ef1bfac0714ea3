#include "core/throttle.h"
#include "random.h"

static Throttle throttled_at(int64_t now_us, bool unavailable)
{
    Throttle throttle = {.enabled = true};
    for (int i = 0; i < THROTTLE_AFTER_FAILURES; i++)
        throttle_failed(&throttle, unavailable, now_us);
    return throttle;
}

/* Makes the next attempt as soon as it may, has it fail, and returns how long it waited. */
static int64_t fail_next(Throttle *throttle, double share, int64_t *now_us)
{
    int64_t waited_us = throttle_allows_at(throttle, share) - *now_us;
    *now_us += waited_us;
    throttle_spend(throttle, 1, 0, *now_us);
    throttle_failed(throttle, throttle->unavailable, *now_us);
    return waited_us;
}

static void only_twenty_failures_in_a_row_turn_it_on(void)
{
    Throttle throttle = {.enabled = !one_in(4)};
    int in_a_row = 0;
    for (int64_t now_us = DAY; now_us < DAY + 200; now_us++) {
        in_a_row = one_in(25) ? 0 : in_a_row + 1;
        throttle_spend(&throttle, 1, 0, now_us);
        if (in_a_row == 0)
            throttle_succeeded(&throttle);
        else
            throttle_failed(&throttle, one_in(2), now_us);
        g_assert_cmpint(throttle_is_on(&throttle), ==, throttle.enabled && in_a_row >= 20);
        g_assert_cmpint(throttle_allows_at(&throttle, 1) > now_us, ==, throttle_is_on(&throttle));
    }
}

static void an_unavailable_destination_is_tried_every_1_to_5_seconds(void)
{
    int64_t now_us = between(1, 1000) * HOUR;
    double share = 1.0 / between(1, 8);
    Throttle throttle = throttled_at(now_us, true);
    int64_t last_us = SECOND;
    for (int i = 0; i < 10; i++) {
        int64_t waited_us = fail_next(&throttle, share, &now_us);
        g_assert_cmpint(waited_us, >=, last_us);
        last_us = waited_us;
    }
    g_assert_cmpint(last_us, ==, 5 * SECOND);
}

static void other_failures_slow_from_50_to_1_a_second(void)
{
    int64_t start_us = between(1, 1000) * HOUR;
    int64_t now_us = start_us;
    int instances = between(1, 8);
    Throttle throttle = throttled_at(now_us, false);
    int64_t last_us = fail_next(&throttle, 1.0 / instances, &now_us);
    g_assert_cmpfloat_with_epsilon((double)last_us, (double)(instances * SECOND) / 50, 2);
    while (now_us - last_us < start_us + 5 * MINUTE) {
        int64_t waited_us = fail_next(&throttle, 1.0 / instances, &now_us);
        g_assert_cmpint(waited_us, >=, last_us);
        last_us = waited_us;
    }
    g_assert_cmpfloat_with_epsilon((double)last_us, (double)(instances * SECOND), 2);
}

static void an_inherited_throttle_allows_one_attempt_at_once(void)
{
    int64_t now_us = between(1, 1000) * HOUR;
    double share = 1.0 / between(1, 8);
    Throttle throttle = {.enabled = true};
    throttle_inherit(&throttle, now_us);
    g_assert_cmpint(throttle_allows_at(&throttle, share), <=, now_us);
    throttle_spend(&throttle, 1, 0, now_us);
    g_assert_cmpint(throttle_allows_at(&throttle, share), >=, now_us + SECOND);
}

static void late_timers_cost_no_rate_and_idling_earns_no_burst(void)
{
    double rate = between(1, 100000);
    int64_t start_us = between(1, 1000) * HOUR;
    Throttle throttle = {0};
    throttle_spend(&throttle, 1, rate, start_us - MINUTE);
    double sent = 0;
    int64_t now_us = start_us;
    for (int i = 0; i < 500; i++) {
        int64_t allowed_at_us = throttle_allows_at(&throttle, 1);
        if (allowed_at_us > now_us) {
            now_us = allowed_at_us + between(0, 5000);
            g_assert_cmpfloat(sent, >=, rate * (double)(now_us - start_us) / SECOND);
        }
        g_assert_cmpfloat(sent, <=, rate * (double)(now_us - start_us + 11 * MILLISECOND) / SECOND);
        int batch = between(1, 50);
        throttle_spend(&throttle, (size_t)batch, rate, now_us);
        sent += batch;
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    property_add("/throttle/turns-on", only_twenty_failures_in_a_row_turn_it_on);
    property_add("/throttle/unavailable", an_unavailable_destination_is_tried_every_1_to_5_seconds);
    property_add("/throttle/other-failures", other_failures_slow_from_50_to_1_a_second);
    property_add("/throttle/inherited", an_inherited_throttle_allows_one_attempt_at_once);
    property_add("/throttle/rate", late_timers_cost_no_rate_and_idling_earns_no_burst);
    return g_test_run();
}
