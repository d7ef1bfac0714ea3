#include "core/branch_name.h"
#include "random.h"

static void names_come_back_whole(void)
{
    g_autofree char *id = g_strnfill(between(1, TXN_ID_MAX_BYTES), ':');
    for (char *at = id; *at != '\0'; at++)
        *at = "aZ09_-.:"[between(0, 7)];
    BranchName name = {random_below(INT64_MAX), random_below(INT64_MAX), between(0, 15), id};
    char text[BRANCH_NAME_SIZE];
    branch_name_format(name, text);
    BranchName read;
    g_assert_true(branch_name_parse(text, &read));
    g_assert_true(read.installation == name.installation && read.attempt == name.attempt && read.number == name.number);
    g_assert_cmpstr(read.id, ==, id);
}

/* A name that passes goes into SQL unescaped, and its branch may be rolled back. */
static void other_names_are_refused(void)
{
    static const char *const NAMES[] = {
        "",
        "outboxd:",
        "outboxd:1:2:3",
        "outboxd:1:2:3:",
        "outboxd::2:3:t",
        "outboxd:01:2:3:t",
        "outboxd:A:2:3:t",
        "outboxd:-1:2:3:t",
        "outboxd: 1:2:3:t",
        "outboxd:0x1:2:3:t",
        "outboxd:1:2:3:t'",
        "outboxd:1:2:3:t\\",
        "outboxd:10000000000000001:2:3:t",
        "other:1:2:3:t",
    };
    BranchName read;
    g_assert_true(branch_name_parse("outboxd:1:2:3:t", &read));
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        g_assert_false(branch_name_parse(NAMES[i], &read));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    property_add("/branch_name/names_come_back_whole", names_come_back_whole);
    g_test_add_func("/branch_name/other_names_are_refused", other_names_are_refused);
    return g_test_run();
}
