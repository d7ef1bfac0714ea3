#include "ops/half.h"

#include <stdio.h>

#include "cli/operate.h"

static Result *list_action(const Invocation *invocation, const Task *task, GError **error)
{
    int64_t limit = HALF_LIST_DEFAULT_LIMIT;
    return operate_count(invocation, "limit", HALF_LIST_MAX_LIMIT, &limit, error)
               ? half_list(task, limit, invocation_value(invocation, "after"), error)
               : NULL;
}

static void present_list(const Invocation *invocation G_GNUC_UNUSED, Result *result)
{
    if (operate_item(result, "half", 0) == NULL && databases_succeeded(result, NULL))
        puts("No half message is undecided.");
    const Result *entry = NULL;
    for (size_t i = 0; (entry = operate_item(result, "databases", i)) != NULL; i++) {
        if (result_get_text(entry, "next") != NULL)
            printf("There are more: add --after %s\n", result_get_text(entry, "next"));
    }
}

static bool list(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"}, {"ID", "id"},
        {"STATE", "state"},       {"TOPIC", "topic"},
        {"KEY", "msg_key"},       {"AGE", "age_seconds", CELL_SECONDS},
        {"CHECK", "check"},       {"CHECKS", "checks", CELL_COUNT},
        {"ERROR", "last_error"},  {0},
    };
    return operate(invocation, list_action, (const Table[]){{"half", COLUMNS}, {0}}, present_list, error);
}

static Result *decide_action(const Invocation *invocation, const Task *task, GError **error)
{
    HalfAction action = invocation->command == &HALF_CONFIRM_COMMAND ? HALF_CONFIRM : HALF_CANCEL;
    return half_decide(task, action, invocation->arguments, invocation_has(invocation, "force"), error);
}

static bool decide(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"}, {"ID", "id"}, {"STATE", "state"}, {"CHANGED", "changed"}, {0}};
    return operate(invocation, decide_action, (const Table[]){{"half", COLUMNS}, {0}}, NULL, error);
}

static Result *recheck_action(const Invocation *invocation, const Task *task, GError **error)
{
    return half_recheck(task, invocation_value(invocation, "check"), error);
}

static bool recheck(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {{"DATABASE", "name"}, {"RECHECKED", "rechecked", CELL_COUNT}, {0}};
    return operate(invocation, recheck_action, (const Table[]){{"databases", COLUMNS}, {0}}, NULL, error);
}

static const Option LIST_OPTIONS[] = {
    DATABASE_OPTION,
    {"limit", "N", "At most this many from each database; " G_STRINGIFY(HALF_LIST_DEFAULT_LIMIT) " by default."},
    {"after", "PLACE", "The next page, from the place that the last one ended with."},
    JSON_OPTION,
    {0},
};

const Command HALF_LIST_COMMAND = {
    .name = "half list",
    .summary = "List the half messages that are undecided.",
    .description = "First come the unanswered, which have had all their checks, and then the reserved, by check and\n"
                   "by when the next one is due.",
    .options = LIST_OPTIONS,
    .examples = (const char *const[]){"outboxd half list", "outboxd half list --limit 1000 --json", NULL},
    .run = list,
};

// clang-format off
#define HOME_OPTION {"database", "NAME", "Where they are kept, if not in half.database."}
// clang-format on

static const Option CONFIRM_OPTIONS[] = {HOME_OPTION, JSON_OPTION, {0}};

const Command HALF_CONFIRM_COMMAND = {
    .name = "half confirm",
    .arguments = "ID...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "Release half messages whose business transactions committed.",
    .description = "It cannot be undone. It stops at the first id that is unknown or was cancelled.",
    .options = CONFIRM_OPTIONS,
    .examples = (const char *const[]){"outboxd half confirm order-42", NULL},
    .run = decide,
};

static const Option CANCEL_OPTIONS[] = {
    {"force", NULL, "Do not ask the database of a database check, as when that is gone."},
    HOME_OPTION,
    JSON_OPTION,
    {0},
};

const Command HALF_CANCEL_COMMAND = {
    .name = "half cancel",
    .arguments = "ID...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "Drop half messages whose business transactions rolled back.",
    .description = "It cannot be undone. It stops at the first id that is unknown or was confirmed. With a database\n"
                   "check, the decision row has the last word: if that says commit, the message is released.",
    .options = CANCEL_OPTIONS,
    .examples = (const char *const[]){"outboxd half cancel order-42", NULL},
    .run = decide,
};

static const Option RECHECK_OPTIONS[] = {
    {"check", "NAME", "Only those of this check."}, DATABASE_OPTION, JSON_OPTION, {0}};

const Command HALF_RECHECK_COMMAND = {
    .name = "half recheck",
    .summary = "Give unanswered half messages all their checks again.",
    .description = "For when the service or database that they ask is back. It can be interrupted and repeated.",
    .options = RECHECK_OPTIONS,
    .examples = (const char *const[]){"outboxd half recheck --check orders", NULL},
    .run = recheck,
};
