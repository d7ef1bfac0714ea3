#include "core/log_limit.h"

static GString *released;

static void record(const LogLine *line)
{
    g_string_append_printf(released, "%s +%d;", line->text, (int)line->left_out);
}

static bool admit(LogLimit *limit, const char *text, int64_t now_us)
{
    log_limit_release(limit, now_us, record);
    return log_limit_admit(limit, &(LogLine){.text = (char *)text}, now_us);
}

static void test_flapping_ends_with_the_true_state(void)
{
    g_autoptr(GString) text = released = g_string_new(NULL);
    LogLimit limit = {0};
    int written = 0;
    for (int i = 0; i < 100; i++) {
        g_autofree char *failure = g_strdup_printf("route a: throttled: HTTP %d", 500 + i);
        written += admit(&limit, failure, SECOND) + admit(&limit, "route a: delivering again", SECOND);
    }
    g_assert_cmpint(written, ==, 2 * LOG_LINES_PER_KIND);
    g_assert_true(admit(&limit, "route b: throttled: HTTP 500", LOG_WINDOW_US));
    g_assert_cmpstr(text->str, ==, "");

    g_assert_true(admit(&limit, "route a: throttled: HTTP 500", SECOND + LOG_WINDOW_US));
    log_limit_release(&limit, NEVER, record);
    g_assert_cmpstr(text->str, ==, "route a: throttled: HTTP 599 +79;route a: delivering again +79;");
}

static void test_lines_that_all_differ_are_bounded(void)
{
    g_autoptr(GString) text = released = g_string_new(NULL);
    LogLimit limit = {0};
    int written = 0;
    for (int i = 0; i < LOG_MAX_KINDS + LOG_LINES_PER_KIND + 10; i++) {
        g_autofree char *line = g_strdup_printf("call %d: failed", i);
        written += admit(&limit, line, SECOND);
    }
    g_assert_cmpint(written, ==, LOG_MAX_KINDS + LOG_LINES_PER_KIND);
    log_limit_release(&limit, NEVER, record);
    g_assert_true(g_str_has_suffix(text->str, ": failed +9;"));
}

static void test_transactions_share_one_limit(void)
{
    g_autoptr(GString) text = released = g_string_new(NULL);
    LogLimit limit = {0};
    for (int i = 0; i < 100; i++) {
        g_autofree char *line = g_strdup_printf("transaction order:%d: recovered as aborted", i);
        g_assert_cmpint(admit(&limit, line, SECOND), ==, i < LOG_LINES_PER_KIND);
    }
    log_limit_release(&limit, NEVER, record);
    g_assert_cmpstr(text->str, ==, "transaction order:99: recovered as aborted +79;");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/log_limit/flapping_ends_with_the_true_state", test_flapping_ends_with_the_true_state);
    g_test_add_func("/log_limit/lines_that_all_differ_are_bounded", test_lines_that_all_differ_are_bounded);
    g_test_add_func("/log_limit/transactions_share_one_limit", test_transactions_share_one_limit);
    return g_test_run();
}
