#include "ops/erase.h"

#include "cli/operate.h"
#include "core/error.h"

static Result *action(const Invocation *invocation, const Task *task, GError **error)
{
    return erase_key(task, invocation_value(invocation, "key"), error);
}

static bool erase(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "name"}, {"ERASED", "erased", CELL_COUNT}, {"DISCARDED", "discarded", CELL_COUNT}, {0}};
    if (!invocation_has(invocation, "key"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "no key was given\nhint: write --key KEY");
    return operate(invocation, action, (const Table[]){{"databases", COLUMNS}, {0}}, NULL, error);
}

static const Option OPTIONS[] = {
    {"key", "KEY", "The msg_key, compared as bytes."}, DATABASE_OPTION, DRY_RUN_OPTION, JSON_OPTION, {0},
};

const Command ERASE_COMMAND = {
    .name = "erase",
    .summary = "Blank the content of a key's messages, in every table.",
    .description = "Payloads, headers, idempotency keys and errors go for good; ids, topics, keys and times stay.\n"
                   "Messages that were not delivered yet never are, and show as DISCARDED.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd erase --key user-42 --dry-run", "outboxd erase --key user-42", NULL},
    .run = erase,
};
