/* The reference parts of the docs are what the tables in the code yield. OUTBOXD_UPDATE_DOCS=1 rewrites them. */
#include <string.h>

#include "cli/help.h"
#include "config/setting.h"
#include "metrics/metric.h"

#define MARK "<!-- The rest is generated: OUTBOXD_UPDATE_DOCS=1 meson test -C build docs -->\n"

static char *read_page(const char *path)
{
    char *page = NULL;
    g_assert_true(g_file_get_contents(path, &page, NULL, NULL));
    return page;
}

static void check_page(const char *path, const char *reference)
{
    g_autofree char *page = read_page(path);
    const char *mark = strstr(page, MARK);
    g_assert_nonnull(mark);
    g_autofree char *expected = g_strdup_printf("%.*s" MARK "\n%s", (int)(mark - page), page, reference);
    if (g_getenv("OUTBOXD_UPDATE_DOCS") != NULL)
        g_assert_true(g_file_set_contents(path, expected, -1, NULL));
    else if (strcmp(page, expected) != 0)
        g_test_fail_printf("%s is out of date; run OUTBOXD_UPDATE_DOCS=1 meson test -C build docs", path);
}

static void test_settings_are_up_to_date(void)
{
    g_autofree char *reference = config_reference();
    check_page(DOCS_DIRECTORY "/configuration.md", reference);
}

static void test_commands_are_up_to_date(void)
{
    g_autofree char *reference = help_reference();
    check_page(DOCS_DIRECTORY "/commands.md", reference);
}

static void test_metrics_are_up_to_date(void)
{
    g_autofree char *reference = metrics_reference();
    check_page(DOCS_DIRECTORY "/monitoring.md", reference);
}

static void test_example_configs_load(void)
{
    g_setenv("SHOP_PASSWORD", "example", true);
    g_setenv("SMS_SECRET", "whsec_ZXhhbXBsZQ==", true);
    g_autofree char *page = read_page(DOCS_DIRECTORY "/configuration.md");
    g_auto(GStrv) parts = g_strsplit(page, "```yaml\n", -1);
    g_assert_nonnull(parts[1]);
    for (char **part = parts + 1; *part != NULL; part++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Config) config = config_parse("example", *part, strcspn(*part, "`"), &error);
        g_assert_no_error(error);
        g_assert_cmpuint(config->routes->len, >, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/docs/settings_are_up_to_date", test_settings_are_up_to_date);
    g_test_add_func("/docs/commands_are_up_to_date", test_commands_are_up_to_date);
    g_test_add_func("/docs/metrics_are_up_to_date", test_metrics_are_up_to_date);
    g_test_add_func("/docs/example_configs_load", test_example_configs_load);
    return g_test_run();
}
