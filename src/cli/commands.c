#include "cli/command.h"

/* In the order that help shows. */
const Command *const COMMANDS[] = {
    &INIT_COMMAND,
    &RUN_COMMAND,
    &SEND_COMMAND,
    &STATUS_COMMAND,
    &DOCTOR_COMMAND,
    &SHOW_COMMAND,
    &DEAD_LIST_COMMAND,
    &DEAD_REPLAY_COMMAND,
    &DEAD_DISCARD_COMMAND,
    &ROUTE_PAUSE_COMMAND,
    &ROUTE_RESUME_COMMAND,
    &ROUTE_REWIND_COMMAND,
    &ROUTE_APPLY_COMMAND,
    &ROUTE_DROP_COMMAND,
    &HALF_LIST_COMMAND,
    &HALF_CONFIRM_COMMAND,
    &HALF_CANCEL_COMMAND,
    &HALF_RECHECK_COMMAND,
    &TRANSACTION_LIST_COMMAND,
    &TRANSACTION_RESOLVE_COMMAND,
    &ERASE_COMMAND,
    &ARCHIVE_COMMAND,
    &ARCHIVE_EXPORT_COMMAND,
    NULL,
};

const Option COMMON_OPTIONS[] = {
    {"config", "FILE", "The config file; outboxd.yaml by default."},
    {"db", "URL", "One database, in place of a config file."},
    {"help", NULL, "Show help."},
    {"version", NULL, "Show the version."},
    {0},
};
