#include "ops/dead.h"

#include <stdio.h>

#include "cli/operate.h"

// clang-format off
#define FILTER_OPTIONS                                                                  \
    {"route", "NAME", "Only on this route."},                                           \
    {"no-route", NULL, "Only those that no route took."},                               \
    {"topic", "PATTERN", "Only this topic; * stands for one word and # for any number."}, \
    {"key", "KEY", "Only this msg_key."},                                               \
    {"error", "TEXT", "Only if the last error contains this text, in this case."},      \
    {"cause", "CAUSE", "Only this cause, as --summary names it."},                      \
    {"since", "TIME", "Only if it died at or after this time, such as -2h."},           \
    {"until", "TIME", "Only if it died before this time."},                             \
    DATABASE_OPTION
#define ALL_OPTION {"all", NULL, "Every dead letter; needed when there is no id or filter."}
// clang-format on

static bool read_selection(const Invocation *invocation, DeadSelection *selection, GError **error)
{
    *selection = (DeadSelection){
        .ids = invocation->arguments,
        .route = invocation_value(invocation, "route"),
        .topic = invocation_value(invocation, "topic"),
        .key = invocation_value(invocation, "key"),
        .error = invocation_value(invocation, "error"),
        .cause = invocation_value(invocation, "cause"),
        .until_us = NEVER,
        .no_route = invocation_has(invocation, "no-route"),
        .all = invocation_has(invocation, "all"),
    };
    return invocation_time(invocation, "since", &selection->since_us, error) &&
           invocation_time(invocation, "until", &selection->until_us, error);
}

static const Column LETTER_COLUMNS[] = {
    {"DATABASE", "database"},
    {"ROUTE", "route"},
    {"ID", "message_id"},
    {"TOPIC", "topic"},
    {"KEY", "msg_key"},
    {"HOLDS KEY", "holds_key"},
    {"AGE", "age_seconds", CELL_SECONDS},
    {"ATTEMPTS", "attempts", CELL_COUNT},
    {"ERROR", "last_error"},
    {0},
};

static const Column CAUSE_COLUMNS[] = {
    {"DATABASE", "database"},
    {"ROUTE", "route"},
    {"DEAD", "count", CELL_COUNT},
    {"HELD KEYS", "holding_keys", CELL_COUNT},
    {"OLDEST", "oldest_age_seconds", CELL_SECONDS},
    {"NEWEST", "newest_age_seconds", CELL_SECONDS},
    {"CAUSE", "cause"},
    {0},
};

static Result *list_action(const Invocation *invocation, const Task *task, GError **error)
{
    DeadSelection selection;
    int64_t limit = DEAD_LIST_DEFAULT_LIMIT;
    if (!read_selection(invocation, &selection, error) ||
        !operate_count(invocation, "limit", DEAD_LIST_MAX_LIMIT, &limit, error))
        return NULL;
    if (invocation_has(invocation, "summary"))
        return dead_summary(task, &selection, error);
    return dead_list(task, &selection, limit, invocation_value(invocation, "after"), error);
}

static void present_list(const Invocation *invocation, Result *result)
{
    if (operate_item(result, invocation_has(invocation, "summary") ? "causes" : "dead", 0) == NULL &&
        databases_succeeded(result, NULL))
        puts("No dead letters were found.");
    const Result *entry = NULL;
    for (size_t i = 0; (entry = operate_item(result, "databases", i)) != NULL; i++) {
        if (result_get_text(entry, "next") != NULL)
            printf("There are more: add --after %s, or count them with --summary.\n", result_get_text(entry, "next"));
    }
}

static bool list(const Invocation *invocation, GError **error)
{
    static const Table LETTERS[] = {{"dead", LETTER_COLUMNS}, {0}};
    static const Table CAUSES[] = {{"causes", CAUSE_COLUMNS}, {0}};
    return operate(invocation, list_action, invocation_has(invocation, "summary") ? CAUSES : LETTERS, present_list,
                   error);
}

static Result *replay_action(const Invocation *invocation, const Task *task, GError **error)
{
    DeadSelection selection;
    int64_t rate = DEAD_DEFAULT_RATE;
    if (!read_selection(invocation, &selection, error) ||
        !operate_count(invocation, "rate", DEAD_MAX_RATE, &rate, error))
        return NULL;
    return dead_replay(task, &selection, rate, error);
}

static void present_replay(const Invocation *invocation G_GNUC_UNUSED, Result *result)
{
    const Result *entry = NULL;
    for (size_t i = 0; (entry = operate_item(result, "databases", i)) != NULL; i++) {
        if (json_object_get_int64(json_object_object_get(entry, "unrouted")) > 0) {
            puts("The unrouted ones stay dead, because no route takes their topics.");
            return;
        }
    }
}

static bool replay(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "name"}, {"REPLAYED", "replayed", CELL_COUNT}, {"UNROUTED", "unrouted", CELL_COUNT}, {0}};
    return operate(invocation, replay_action, (const Table[]){{"databases", COLUMNS}, {0}}, present_replay, error);
}

static Result *discard_action(const Invocation *invocation, const Task *task, GError **error)
{
    DeadSelection selection;
    return read_selection(invocation, &selection, error) ? dead_discard(task, &selection, error) : NULL;
}

static bool discard(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {{"DATABASE", "name"}, {"DISCARDED", "discarded", CELL_COUNT}, {0}};
    return operate(invocation, discard_action, (const Table[]){{"databases", COLUMNS}, {0}}, NULL, error);
}

static const Option LIST_OPTIONS[] = {
    FILTER_OPTIONS,
    {"summary", NULL, "Count them by route and cause."},
    {"limit", "N", "At most this many from each database; " G_STRINGIFY(DEAD_LIST_DEFAULT_LIMIT) " by default."},
    {"after", "PLACE", "The next page, from the place that the last one ended with."},
    JSON_OPTION,
    {0},
};

const Command DEAD_LIST_COMMAND = {
    .name = "dead list",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .summary = "List dead letters, or count them by cause.",
    .description = "They come by route, in the order of the log. A letter must match every filter.",
    .options = LIST_OPTIONS,
    .examples =
        (const char *const[]){"outboxd dead list --summary", "outboxd dead list --topic 'order.*' --since -2h", NULL},
    .run = list,
};

static const Option REPLAY_OPTIONS[] = {
    FILTER_OPTIONS,
    ALL_OPTION,
    {"rate", "N", "Letters a second, over all databases; " G_STRINGIFY(DEAD_DEFAULT_RATE) " by default."},
    DRY_RUN_OPTION,
    JSON_OPTION,
    {0},
};

const Command DEAD_REPLAY_COMMAND = {
    .name = "dead replay",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .summary = "Send dead letters again.",
    .description =
        "Each keeps its id and gets all of its retries again. Only one that holds its key keeps its place in\n"
        "the key's order. One that had no route goes to the routes that take its topic now. It can be\n"
        "interrupted and repeated.",
    .options = REPLAY_OPTIONS,
    .examples = (const char *const[]){"outboxd dead replay --error 'HTTP 500' --dry-run",
                                      "outboxd dead replay --all --rate 2000", NULL},
    .run = replay,
};

static const Option DISCARD_OPTIONS[] = {FILTER_OPTIONS, ALL_OPTION, DRY_RUN_OPTION, JSON_OPTION, {0}};

const Command DEAD_DISCARD_COMMAND = {
    .name = "dead discard",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .summary = "Give up on dead letters.",
    .description = "They show as DISCARDED from then on, and the keys that they held go on. It cannot be undone.",
    .options = DISCARD_OPTIONS,
    .examples = (const char *const[]){"outboxd dead discard --error expired --until -7d",
                                      "outboxd dead discard --all --dry-run", NULL},
    .run = discard,
};
