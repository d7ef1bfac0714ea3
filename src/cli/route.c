#include "ops/route.h"

#include <stdio.h>

#include "cli/operate.h"

static const Option OPTIONS[] = {DATABASE_OPTION, DRY_RUN_OPTION, JSON_OPTION, {0}};

static bool operate_on_route(const Invocation *invocation, Action action, const Column *columns, Presenter present,
                             GError **error)
{
    return operate(invocation, action, (const Table[]){{"routes", columns}, {0}}, present, error);
}

static Result *pause_action(const Invocation *invocation, const Task *task, GError **error)
{
    return route_pause(task, invocation_argument(invocation, 0), invocation->command == &ROUTE_PAUSE_COMMAND, error);
}

static bool set_paused(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"}, {"ROUTE", "route"}, {"PAUSED", "paused"}, {"CHANGED", "changed"}, {0}};
    return operate_on_route(invocation, pause_action, COLUMNS, NULL, error);
}

static Result *rewind_action(const Invocation *invocation, const Task *task, GError **error)
{
    return route_rewind(task, invocation_argument(invocation, 0), invocation_argument(invocation, 1), error);
}

static bool go_back(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"}, {"ROUTE", "route"}, {"LOG ENTRIES TO READ AGAIN", "entries", CELL_COUNT}, {0}};
    return operate_on_route(invocation, rewind_action, COLUMNS, NULL, error);
}

static Result *apply_action(const Invocation *invocation, const Task *task, GError **error)
{
    return route_apply(task, invocation_argument(invocation, 0), error);
}

static bool apply(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"},
        {"ROUTE", "route"},
        {"TOPICS", "topics"},
        {"WERE", "former_topics"},
        {"SHARDS", "shards", CELL_COUNT},
        {"WERE", "former_shards", CELL_COUNT},
        {0},
    };
    return operate_on_route(invocation, apply_action, COLUMNS, NULL, error);
}

static Result *drop_action(const Invocation *invocation, const Task *task, GError **error)
{
    return route_drop(task, invocation_argument(invocation, 0), error);
}

static void present_drop(const Invocation *invocation G_GNUC_UNUSED, Result *result)
{
    if (operate_item(result, "routes", 0) == NULL && databases_succeeded(result, NULL))
        puts("The route had been dropped before.");
    if (json_object_get_boolean(json_object_object_get(result, "in_config")))
        puts("The config still has the route: a relay that starts or reloads with it adds it anew.");
}

static bool drop(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "database"},
        {"ROUTE", "route"},
        {"ABANDONED", "abandoned", CELL_COUNT},
        {"OF THEM DEAD", "dead", CELL_COUNT},
        {0},
    };
    return operate_on_route(invocation, drop_action, COLUMNS, present_drop, error);
}

const Command ROUTE_PAUSE_COMMAND = {
    .name = "route pause",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Stop a route's deliveries, on every instance.",
    .description = "Its messages wait, also across restarts. Nothing that is committed after the command returns is\n"
                   "sent; earlier messages may go out for about a second more.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd route pause sms", NULL},
    .run = set_paused,
};

const Command ROUTE_RESUME_COMMAND = {
    .name = "route resume",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Let a paused route deliver again.",
    .description = "It goes on where it stopped, within about a second.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd route resume sms", NULL},
    .run = set_paused,
};

const Command ROUTE_REWIND_COMMAND = {
    .name = "route rewind",
    .arguments = "NAME TIME|ID|earliest",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "Deliver a route's messages again, from an earlier point.",
    .description =
        "They keep their ids. Dead, discarded and erased ones are not sent. It only goes back, and is refused\n"
        "past what the archive still has.",
    .options = OPTIONS,
    .examples =
        (const char *const[]){"outboxd route rewind sms -2h --dry-run", "outboxd route rewind sms earliest", NULL},
    .run = go_back,
};

const Command ROUTE_APPLY_COMMAND = {
    .name = "route apply",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Narrow or reshard a route, as the config says.",
    .description = "Relays widen a route's topics by themselves, and never narrow them or change its shards. Run this\n"
                   "once every instance has the new config. Messages that are in the log keep their routes.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd route apply sms", NULL},
    .run = apply,
};

const Command ROUTE_DROP_COMMAND = {
    .name = "route drop",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Remove a route, and abandon what it has not delivered.",
    .description = "Its backlog, retries, dead letters and history go for good. --dry-run counts them first.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd route drop sms --dry-run", "outboxd route drop sms", NULL},
    .run = drop,
};
