#include "ops/init.h"

#include <stdio.h>

#include "cli/print.h"
#include "core/error.h"

static bool print_sql(const Invocation *invocation, const Config *config, GError **error)
{
    if (invocation_has(invocation, "json"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--print and --grants write SQL, so they do not go with --json");
    g_autofree char *sql = init_sql(config, invocation_value(invocation, "database"),
                                    invocation_has(invocation, "print"), invocation_has(invocation, "grants"), error);
    if (sql != NULL)
        fputs(sql, stdout);
    return sql != NULL;
}

static void print_outcomes(const Result *result)
{
    const Result *entries = json_object_object_get(result, "databases");
    for (size_t i = 0; i < json_object_array_length(entries); i++) {
        const Result *entry = json_object_array_get_idx(entries, i);
        const Result *changed = json_object_object_get(entry, "changed");
        if (changed != NULL)
            printf("database %s: %s\n", result_get_text(entry, "name"),
                   json_object_get_boolean(changed) ? "installed the tables" : "already up to date");
    }
}

static bool init(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    if (config == NULL)
        return false;
    if (invocation_has(invocation, "print") || invocation_has(invocation, "grants"))
        return print_sql(invocation, config, error);
    g_autoptr(Result) result = init_install(config, invocation_value(invocation, "database"), error);
    if (result == NULL)
        return false;
    if (invocation_has(invocation, "json"))
        print_json(result);
    else
        print_outcomes(result);
    return databases_succeeded(result, error);
}

static const Option OPTIONS[] = {
    {"print", NULL, "Write the SQL for a migration tool instead, without connecting."},
    {"grants", NULL, "Write the SQL that gives each role its least rights instead."},
    {"database", "NAME", "Only this database of the config."},
    JSON_OPTION,
    {0},
};

static const char *const EXAMPLES[] = {
    "outboxd init --db sqlite:shop.db",
    "outboxd init --db postgresql:// --print > outbox.sql",
    "outboxd init --db postgresql:// --grants",
    NULL,
};

const Command INIT_COMMAND = {
    .name = "init",
    .summary = "Create or upgrade the tables.",
    .description = "It covers every database, and is safe to repeat or to run from several hosts at once.\n"
                   "No other command needs the right to change the schema.",
    .options = OPTIONS,
    .examples = EXAMPLES,
    .run = init,
};
