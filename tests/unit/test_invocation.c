#include <string.h>

#include "cli/command.h"
#include "core/error.h"

static const Option OPTIONS[] = {{"all"}, {"route", "NAME"}, {"id", "ID", .repeats = true}, {0}};
static const Command DEAD_LIST = {"dead list", .options = OPTIONS};
static const Command DEAD_REPLAY = {"dead replay", "ID", 1, 2, .options = OPTIONS};
static const Command ARCHIVE = {"archive", .options = OPTIONS};
static const Command ARCHIVE_EXPORT = {"archive export", .options = OPTIONS};
static const Command *const TABLE[] = {&DEAD_LIST, &DEAD_REPLAY, &ARCHIVE, &ARCHIVE_EXPORT, NULL};

static void test_the_longest_command_wins(void)
{
    g_autoptr(Invocation) plain = invocation_parse(TABLE, (char *[]){"archive", "--all", NULL}, NULL);
    g_assert_true(plain->command == &ARCHIVE && invocation_has(plain, "all"));
    g_autoptr(Invocation) export = invocation_parse(TABLE, (char *[]){"archive", "export", NULL}, NULL);
    g_assert_true(export->command == &ARCHIVE_EXPORT && !invocation_has(export, "all"));
}

static void test_options_and_arguments_mix(void)
{
    char *words[] = {"--db", "a=b",  "dead", "replay", "-5",    "--id=1", "--route",
                     "-r",   "--id", "2",    "--",     "--all", NULL};
    g_autoptr(Invocation) invocation = invocation_parse(TABLE, words, NULL);
    g_assert_cmpstr(invocation_value(invocation, "db"), ==, "a=b");
    g_assert_cmpstr(invocation_value(invocation, "route"), ==, "-r");
    g_assert_cmpuint(invocation_values(invocation, "id")->len, ==, 2);
    g_assert_cmpstr(invocation_argument(invocation, 0), ==, "-5");
    g_assert_cmpstr(invocation_argument(invocation, 1), ==, "--all");
    g_assert_false(invocation_has(invocation, "all"));
}

static void test_mistakes_are_explained(void)
{
    static const char *const CASES[][2] = {
        {"dead", "*choose from dead list, dead replay"},
        {"dead lsit", "*did you mean \"dead list\"?"},
        {"archve", "*did you mean \"archive\"?"},
        {"dead replay", "too few arguments*"},
        {"archive now", "too many arguments*"},
        {"archive --al", "unknown option --al\nhint: did you mean \"--all\"?"},
        {"archive --all=no", "--all takes no value"},
        {"archive --route --all", "--route needs a value*"},
        {"archive --route=", "--route needs a value*"},
        {"archive --route a --route b", "--route is given twice"},
        {"--all archive", "*before the command*"},
        {"--db a", "no command*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(GStrv) words = g_strsplit(CASES[i][0], " ", -1);
        g_autoptr(GError) error = NULL;
        g_assert_null(invocation_parse(TABLE, words, &error));
        g_assert_error(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE);
        if (!g_pattern_match_simple(CASES[i][1], error->message))
            g_test_fail_printf("%s: %s", CASES[i][0], error->message);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/invocation/the_longest_command_wins", test_the_longest_command_wins);
    g_test_add_func("/invocation/options_and_arguments_mix", test_options_and_arguments_mix);
    g_test_add_func("/invocation/mistakes_are_explained", test_mistakes_are_explained);
    return g_test_run();
}
