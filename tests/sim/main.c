/* Runs seeds, each in a process of its own, so that even a crash or an endless loop is reported with its seed. */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"
#include "world.h"

#define SEED_CPU_SECONDS 120
#define MAX_FAILURES 10

static gboolean tracing, twice;
static char *expected_rule;

static const GOptionEntry OPTIONS[] = {
    {"trace", 0, 0, G_OPTION_ARG_NONE, &tracing, "Print every event", NULL},
    {"twice", 0, 0, G_OPTION_ARG_NONE, &twice, "Run each seed twice, and require the same trace", NULL},
    {"expect", 0, 0, G_OPTION_ARG_STRING, &expected_rule, "Succeed only if some seed breaks this rule", "RULE"},
    {0},
};

static void run_child(uint32_t seed)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){SEED_CPU_SECONDS, SEED_CPU_SECONDS});
    g_autofree char *first = run_seed(seed, tracing);
    g_autofree char *second = twice ? run_seed(seed, tracing) : g_strdup(first);
    REQUIRE(g_str_equal(first, second), "determinism: the second run had another trace");
}

/* NULL if it passed, else what it wrote to standard error. */
static char *try_seed(uint32_t seed)
{
    int ends[2];
    fflush(stdout);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return g_strdup("cannot start a process\n");
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        run_child(seed);
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    g_autoptr(GString) report = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t length = 0; (length = read(ends[0], chunk, sizeof chunk)) > 0;)
        g_string_append_len(report, chunk, length);
    close(ends[0]);
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        g_string_append_printf(report, "%s\n", g_strsignal(WTERMSIG(status)));
    return status == 0 ? NULL : g_strdup(report->str);
}

static bool parse_seeds(const char *text, guint64 *first, guint64 *last)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return ends[0] != NULL && g_ascii_string_to_unsigned(ends[0], 10, 0, UINT32_MAX, first, NULL) &&
           g_ascii_string_to_unsigned(ends[ends[1] != NULL], 10, *first, UINT32_MAX, last, NULL);
}

static bool find_breach(guint64 first, guint64 last)
{
    for (guint64 seed = first; seed <= last; seed++) {
        g_autofree char *report = try_seed((uint32_t)seed);
        if (report != NULL && g_str_has_prefix(report, expected_rule)) {
            printf("caught by seed %lu: %s", seed, report);
            return true;
        }
    }
    printf("no seed from %lu to %lu broke the rule \"%s\"\n", first, last, expected_rule);
    return false;
}

static bool pass_all(guint64 first, guint64 last)
{
    int failures = 0;
    guint64 seed = first;
    for (; seed <= last && failures < MAX_FAILURES; seed++) {
        g_autofree char *report = try_seed((uint32_t)seed);
        if (report != NULL) {
            printf("seed %lu: %s  to trace it: make sim SEEDS=%lu ARGS=--trace\n", seed, report, seed);
            failures++;
        }
    }
    printf("%lu seeds, %d failed\n", seed - first, failures);
    return failures == 0;
}

int main(int argc, char **argv)
{
    g_autoptr(GOptionContext) options = g_option_context_new("SEED[-LAST]");
    g_option_context_add_main_entries(options, OPTIONS, NULL);
    guint64 first = 0;
    guint64 last = 0;
    if (!g_option_context_parse(options, &argc, &argv, NULL) || argc != 2 || !parse_seeds(argv[1], &first, &last)) {
        g_autofree char *help = g_option_context_get_help(options, true, NULL);
        fputs(help, stderr);
        return 2;
    }
    return (expected_rule != NULL ? find_breach(first, last) : pass_all(first, last)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
