#include "cli/operate.h"
#include "core/error.h"
#include "ops/transactions.h"

static const Column COLUMNS[] = {
    {"ID", "id"},
    {"NAME", "name"},
    {"STATE", "state"},
    {"FINISHED", "finished"},
    {"AGE", "age_seconds", CELL_SECONDS},
    {"PARTICIPANTS", "participants"},
    {"ERROR", "last_error"},
    {0},
};
static const Table TABLES[] = {{"transactions", COLUMNS}, {0}};

static Result *list_action(const Invocation *invocation, const Task *task, GError **error)
{
    int64_t limit = TRANSACTION_LIST_DEFAULT_LIMIT;
    if (!operate_count(invocation, "limit", TRANSACTION_LIST_MAX_LIMIT, &limit, error))
        return NULL;
    return transaction_list(task->config, limit, error);
}

static bool list(const Invocation *invocation, GError **error)
{
    static const Column TOTALS[] = {{"DATABASE", "name"}, {"UNFINISHED", "unfinished", CELL_COUNT}, {0}};
    return operate(invocation, list_action, (const Table[]){{"databases", TOTALS}, TABLES[0], {0}}, NULL, error);
}

const Command TRANSACTION_LIST_COMMAND = {
    .name = "transaction list",
    .summary = "List the two-phase transactions that are not finished.",
    .description = "Those that are undecided, or of which a branch may not have ended yet; the oldest first.",
    .options = (const Option[]){{"limit", "N", "At most this many; 100 by default."}, JSON_OPTION, {0}},
    .examples = (const char *const[]){"outboxd transaction list", NULL},
    .run = list,
};

static bool resolve(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    if (config == NULL)
        return false;
    const char *id = invocation_argument(invocation, 0);
    Result *transaction = transaction_resolve(config, id, invocation_has(invocation, "abandon"), error);
    if (transaction == NULL)
        return false;
    g_autoptr(Result) report = json_object_new_object();
    json_object_array_add(result_set_list(report, "transactions"), transaction);
    print_report(invocation, invocation_has(invocation, "json") ? transaction : report, TABLES);
    return json_object_get_boolean(json_object_object_get(transaction, "finished")) ||
           json_object_get_boolean(json_object_object_get(transaction, "abandoned")) ||
           outbox_fail(error, OUTBOX_ERROR_FAILED,
                       "a branch may be left\nhint: recovery goes on trying; for a participant that is gone for good, "
                       "settle its part by hand and add --abandon");
}

const Command TRANSACTION_RESOLVE_COMMAND = {
    .name = "transaction resolve",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "End a two-phase transaction now, as its log says.",
    .description = "One that is undecided is aborted. A decision is never changed. No relay needs to be running.",
    .options = (const Option[]){{"abandon", NULL, "Stop recovery and the alert, even if a branch cannot be ended."},
                                JSON_OPTION,
                                {0}},
    .examples = (const char *const[]){"outboxd transaction resolve transfer-42", NULL},
    .run = resolve,
};
