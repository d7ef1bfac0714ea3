#include "cli/command.h"
#include "core/error.h"
#include "daemon/daemon.h"

static bool run(const Invocation *invocation, GError **error)
{
    if (invocation_has(invocation, "db") != invocation_has(invocation, "to"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "--db and --to go together\nhint: give both, or put the routes in a config file");
    g_autoptr(Config) config = invocation_config(invocation, error);
    DaemonOptions options = {
        .config = config,
        .config_path = invocation_config_path(invocation),
        .drain = invocation_has(invocation, "drain"),
    };
    return config != NULL && daemon_run(&options, error);
}

static const Option OPTIONS[] = {
    {"to", "URL", "With `--db`: deliver every topic there, on one route named `default`."},
    {"drain", NULL, "Exit once nothing is due."},
    {0},
};

static const char *const EXAMPLES[] = {
    "outboxd run --config /etc/outboxd/outboxd.yaml",
    "outboxd run --db sqlite:shop.db --to http://127.0.0.1:8080/hook --drain",
    NULL,
};

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "Deliver messages.",
    .description = "Any number of relays may run on the same databases; they share the work.\n"
                   "SIGTERM finishes what is in flight and exits. SIGHUP reloads the config.",
    .options = OPTIONS,
    .examples = EXAMPLES,
    .run = run,
};
