/* A command is declared once, beside its code, and listed in commands.c. Its help and its docs come from that. */
#pragma once

#include "config/config.h"

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
    bool repeats;
} Option;

// clang-format off
#define JSON_OPTION {"json", NULL, "Print JSON."}
// clang-format on

typedef struct Invocation Invocation;

typedef struct {
    const char *name;      /* a word, or two such as "dead list" */
    const char *arguments; /* as help shows them, or NULL */
    size_t min_arguments, max_arguments;
    const char *summary;
    const char *description;     /* lines of up to 100 columns */
    const Option *options;       /* ends with {0} */
    const char *const *examples; /* shell commands, then NULL */
    bool (*run)(const Invocation *invocation, GError **error);
} Command;

extern const Command *const COMMANDS[]; /* ends with NULL */
extern const Option COMMON_OPTIONS[];

extern const Command INIT_COMMAND, RUN_COMMAND, SEND_COMMAND, STATUS_COMMAND, DOCTOR_COMMAND;
extern const Command SHOW_COMMAND, ERASE_COMMAND, ARCHIVE_COMMAND, ARCHIVE_EXPORT_COMMAND;
extern const Command TRANSACTION_LIST_COMMAND, TRANSACTION_RESOLVE_COMMAND;
extern const Command DEAD_LIST_COMMAND, DEAD_REPLAY_COMMAND, DEAD_DISCARD_COMMAND;
extern const Command HALF_LIST_COMMAND, HALF_CONFIRM_COMMAND, HALF_CANCEL_COMMAND, HALF_RECHECK_COMMAND;
extern const Command ROUTE_PAUSE_COMMAND, ROUTE_RESUME_COMMAND, ROUTE_REWIND_COMMAND, ROUTE_APPLY_COMMAND,
    ROUTE_DROP_COMMAND;

/* A parsed command line. It borrows argv's bytes, which no locale has converted. */
struct Invocation {
    const Command *command; /* NULL only with --help or --version */
    GPtrArray *arguments;
    GHashTable *options; /* name to a GPtrArray of values */
};

Invocation *invocation_parse(const Command *const *commands, char **argv, GError **error);
void invocation_free(Invocation *invocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Invocation, invocation_free)

/* Each is NULL if it was not given. */
const char *invocation_argument(const Invocation *invocation, size_t index);
const char *invocation_value(const Invocation *invocation, const char *option);
const GPtrArray *invocation_values(const Invocation *invocation, const char *option);

bool invocation_has(const Invocation *invocation, const char *option);

/* Leaves time_us as it is if the option was not given. */
bool invocation_time(const Invocation *invocation, const char *option, int64_t *time_us, GError **error);

/* The file that the config comes from; NULL with --db. */
const char *invocation_config_path(const Invocation *invocation);
Config *invocation_config(const Invocation *invocation, GError **error);
