#include "cli/command.h"

/* In the order that help shows. */
const Command *const COMMANDS[] = {
    &INIT_COMMAND, &RUN_COMMAND, &SEND_COMMAND, &STATUS_COMMAND, NULL,
};

const Option COMMON_OPTIONS[] = {
    {"config", "FILE", "The config file; outboxd.yaml by default."},
    {"db", "URL", "One database, in place of a config file."},
    {"help", NULL, "Show help."},
    {"version", NULL, "Show the version."},
    {0},
};
