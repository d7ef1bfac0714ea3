#include <string.h>

#include "alert/channel_type.h"
#include "alert/rules.h"
#include "store/columns.h"

#define START_US (20000 * DAY)
#define ROUNDS 200

static int64_t random_between(int64_t low, int64_t high)
{
    return (int64_t)g_test_rand_double_range((double)low, (double)high);
}

/* G7 */
static void test_every_dead_letter_is_counted_once_and_in_time(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        AlertState state = {0};
        int64_t untold = 0;
        int64_t in_episode = 0;
        int64_t oldest_us = NEVER;
        int64_t longest_step_us = random_between(SECOND, 20 * MINUTE);
        for (int64_t i = 0, now_us = START_US; i < 500; i++, now_us += random_between(1, longest_step_us)) {
            Observation seen = {g_test_rand_int_range(0, 4) == 0 ? SIGHT_ABSENT : SIGHT_UNSURE,
                                g_test_rand_int_range(0, 3) == 0 ? random_between(1, 5000) : 0, i == 499};
            untold += seen.new_dead;
            oldest_us = seen.new_dead > 0 ? MIN(oldest_us, now_us) : oldest_us;
            AlertState before = state;
            AlertStep step = alert_advance(&state, seen, now_us);
            g_assert_true(step.changed || (state.untold == before.untold && state.clear_at_us == before.clear_at_us));
            if (step.tell) {
                in_episode = (before.firing ? in_episode : 0) + step.count;
                g_assert_cmpint(step.count, ==, untold);
                g_assert_cmpint(state.total, ==, in_episode);
                g_assert_true(state.firing ? step.count > 0 : before.firing && seen.new_dead == 0);
                untold = 0;
                oldest_us = NEVER;
            }
            g_assert_cmpint(oldest_us, >, now_us - ALERT_LONGEST_PAUSE_US);
            if (step.forget)
                state = (AlertState){0};
        }
        g_assert_cmpint(untold, ==, 0);
    }
}

static void test_flood_is_told_at_once_and_then_seldom(void)
{
    AlertState state = {0};
    g_autoptr(GString) told_at = g_string_new(NULL);
    for (int64_t second = 0; second < 3600; second++) {
        if (alert_advance(&state, (Observation){.new_dead = 100}, START_US + second * SECOND).tell)
            g_string_append_printf(told_at, "%" G_GINT64_FORMAT " ", second);
    }
    g_assert_cmpstr(told_at->str, ==, "0 10 70 370 1270 2170 3070 ");
    g_assert_true(alert_advance(&state, (Observation){.new_dead = 1}, START_US + DAY).tell);
    g_assert_true(alert_advance(&state, (Observation){.new_dead = 1}, START_US + DAY + 10 * SECOND).tell);
    /* The clock is set back. */
    g_assert_true(alert_advance(&state, (Observation){.new_dead = 1}, START_US).tell);
}

static void test_flapping_makes_no_storm_and_hides_nothing(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        AlertState state = {0};
        int notices = 0;
        bool present = false;
        int odds = g_test_rand_int_range(1, 200);
        int64_t now_us = START_US;
        for (; now_us < START_US + HOUR; now_us += 5 * SECOND) {
            present ^= g_test_rand_int_range(0, odds) == 0;
            bool was_firing = state.firing;
            AlertStep step = alert_advance(&state, (Observation){present ? SIGHT_PRESENT : SIGHT_ABSENT}, now_us);
            g_assert_true(step.tell == (state.firing != was_firing));
            g_assert_true(state.firing || !present);
            notices += step.tell;
        }
        g_assert_cmpint(notices, <=, 13);
        alert_advance(&state, (Observation){SIGHT_ABSENT}, now_us);
        alert_advance(&state, (Observation){SIGHT_ABSENT}, now_us += ALERT_LONGEST_PAUSE_US);
        g_assert_false(state.firing);
        g_assert_true(alert_advance(&state, (Observation){SIGHT_ABSENT}, now_us + ALERT_MEMORY_US).forget);
    }
}

static void test_folding_keeps_counts_rows_and_last_words(void)
{
    char *routes[] = {"a", "b", "c"};
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GPtrArray) notices = notices_new();
        int64_t counts[3] = {0};
        bool firing[3] = {0};
        int64_t rows = g_test_rand_int_range(0, 40);
        for (int64_t id = 0; id < rows; id++) {
            int route = g_test_rand_int_range(0, 3);
            Alert alert = {.route = routes[route], .cause = "x", .state.firing = g_test_rand_int_range(0, 4) > 0};
            Notice *notice = notice_new("shop", &alert, random_between(0, 9));
            numbers_add(notice->row_ids, id);
            g_ptr_array_add(notices, notice);
            counts[route] += notice->count;
            firing[route] = notice->firing;
        }
        notices_fold(notices);
        bool folded_firing[3] = {0};
        for (guint i = 0; i < notices->len; i++) {
            const Notice *notice = notices->pdata[i];
            int route = notice->route[0] - 'a';
            g_assert_false(notice->firing && folded_firing[route]);
            folded_firing[route] = notice->firing;
            counts[route] -= notice->count;
            rows -= notice->row_ids->len;
        }
        g_assert_cmpint(rows, ==, 0);
        g_assert_true(counts[0] == 0 && counts[1] == 0 && counts[2] == 0);
        g_assert_cmpmem(firing, sizeof firing, folded_firing, sizeof folded_firing);
    }
}

static void test_flapping_alert_crowds_out_no_other(void)
{
    g_autoptr(GPtrArray) notices = notices_new();
    g_ptr_array_add(notices, notice_new("db", &(Alert){.kind = ALERT_STUCK_FEED, .route = "", .cause = "in"}, 0));
    for (int64_t i = 1; i <= 100; i++) {
        g_autofree char *cause = g_strdup_printf("error %d", (int)i);
        Alert outage = {.kind = ALERT_UNREACHABLE_DATABASE, .route = "", .cause = cause};
        g_ptr_array_add(notices, notice_new("db", &outage, i));
        notices_keep_latest(notices, 4);
    }
    g_assert_cmpuint(notices->len, ==, 5);
    g_assert_cmpint(((Notice *)notices->pdata[0])->kind, ==, ALERT_STUCK_FEED);
    g_assert_cmpint(((Notice *)notices->pdata[1])->count, ==, 97);
}

static void test_instances_together_keep_to_a_rate_limit(void)
{
    for (int64_t limit = 1; limit <= 100; limit++) {
        for (int64_t instances = 1; instances <= limit; instances++)
            g_assert_cmpint(instances * (MINUTE / channel_gap_us(limit, instances) + 1), <=, limit);
    }
}

static void test_backoff_is_bounded_and_never_gives_up(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t failures = random_between(1, round % 2 == 0 ? 10 : INT32_MAX);
        int64_t asked_us = random_between(0, 10 * MINUTE);
        g_assert_cmpint(alert_backoff_us(failures, 0, g_test_rand_int()), >=, 900 * MILLISECOND);
        g_assert_cmpint(alert_backoff_us(failures, 0, g_test_rand_int()), <=, 66 * SECOND);
        g_assert_cmpint(alert_backoff_us(failures, asked_us, g_test_rand_int()), >=, asked_us);
        g_assert_cmpint(alert_backoff_us(failures, DAY, g_test_rand_int()), ==, 15 * MINUTE);
    }
}

/* The query, a space, and the body. */
static char *compose(const ChannelType *type, const ChannelSettings *settings, Notice *notice)
{
    g_autoptr(GString) query = g_string_new(NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    ChannelCall call = {settings, 1700000000 * SECOND, NULL, query, body};
    g_assert_cmpuint(type->compose(&call, &notice, 1), ==, 1);
    return g_strconcat(query->str, " ", body->str, NULL);
}

static void test_robot_signatures(void)
{
    g_autoptr(Notice) notice = notice_new("shop", &(Alert){.route = "sms", .cause = "x"}, 1);
    g_autofree char *dingtalk = compose(&DINGTALK_CHANNEL, &(ChannelSettings){.robot_secret = "SECexample"}, notice);
    g_assert_true(
        g_str_has_prefix(dingtalk, "timestamp=1700000000000&sign=uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0%3D {"));
    g_autofree char *feishu = compose(&FEISHU_CHANNEL, &(ChannelSettings){.robot_secret = "example"}, notice);
    g_assert_nonnull(
        strstr(feishu, "\"timestamp\":\"1700000000\",\"sign\":\"IDYtqgwsyU5irwQ/8nvd4ncBjc/KPCpVGkxbLfWDsyg=\""));
}

static void test_longest_notice_fits_the_smallest_message(void)
{
    g_autofree char *name = g_strnfill(64, 'n');
    g_autofree char *cause = g_strnfill(200, '<');
    g_autofree char *prefix = g_strnfill(100, 'p');
    Alert alert = {.route = name, .cause = cause, .state = {.firing = true, .total = INT64_MAX}};
    for (; alert.kind < ALERT_KINDS; alert.kind++) {
        g_autoptr(Notice) notice = notice_new(name, &alert, INT64_MAX - 1);
        notice->instance = g_strnfill(270, 'h');
        g_autofree char *sent = compose(&WECOM_CHANNEL, &(ChannelSettings){.prefix = prefix}, notice);
        g_assert_cmpuint(strlen(sent), <=, 2048);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/alert/counted-once-and-in-time", test_every_dead_letter_is_counted_once_and_in_time);
    g_test_add_func("/alert/flood", test_flood_is_told_at_once_and_then_seldom);
    g_test_add_func("/alert/flapping", test_flapping_makes_no_storm_and_hides_nothing);
    g_test_add_func("/alert/folding", test_folding_keeps_counts_rows_and_last_words);
    g_test_add_func("/alert/crowding", test_flapping_alert_crowds_out_no_other);
    g_test_add_func("/alert/rate-limit", test_instances_together_keep_to_a_rate_limit);
    g_test_add_func("/alert/backoff", test_backoff_is_bounded_and_never_gives_up);
    g_test_add_func("/alert/robot-signatures", test_robot_signatures);
    g_test_add_func("/alert/longest-notice", test_longest_notice_fits_the_smallest_message);
    return g_test_run();
}
