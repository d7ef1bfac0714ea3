#include "ops/status.h"

#include "cli/print.h"

static const Column ROUTE_COLUMNS[] = {
    {"DATABASE", "database"},
    {"ROUTE", "route"},
    {"BACKLOG", "backlog", CELL_COUNT},
    {"OLDEST", "oldest_age_seconds", CELL_SECONDS},
    {"RETRYING", "retrying", CELL_COUNT},
    {"DEAD", "dead", CELL_COUNT},
    {"STATE", "state"},
    {"CAUSE", "throttled_by"},
    {"HOLDER", "holders"},
    {0},
};

static const Column DATABASE_COLUMNS[] = {
    {"DATABASE", "name"},
    {"INTAKE", "intake", CELL_COUNT},
    {"OLDEST", "intake_oldest_age_seconds", CELL_SECONDS},
    {"UNROUTED", "unrouted", CELL_COUNT},
    {0},
};

static const Column INSTANCE_COLUMNS[] = {
    {"DATABASE", "name"}, {"INSTANCE", "name"}, {"UP", "uptime_seconds", CELL_SECONDS}, {"LEASES", "leases"}, {0},
};

static const Table TABLES[] = {
    {"routes", ROUTE_COLUMNS},
    {"databases", DATABASE_COLUMNS},
    {"databases", INSTANCE_COLUMNS, .inner = "instances"},
    {0},
};

static bool status(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    g_autoptr(Result) result = config != NULL ? status_report(config, error) : NULL;
    if (result == NULL)
        return false;
    print_report(invocation, result, TABLES);
    return databases_succeeded(result, error);
}

static const Option OPTIONS[] = {JSON_OPTION, {0}};

static const char *const EXAMPLES[] = {
    "outboxd status",
    "outboxd status --db sqlite:shop.db --json",
    NULL,
};

const Command STATUS_COMMAND = {
    .name = "status",
    .summary = "Show what is waiting on each route, and who delivers it.",
    .description = "It covers every database. One that cannot be read is reported beside the others, with exit\n"
                   "status 1. A figure that starts with `~` is an estimate.",
    .options = OPTIONS,
    .examples = EXAMPLES,
    .run = status,
};
