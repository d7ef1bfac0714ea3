/* Runs an operator's action from the command line: progress on standard error, and a signal stops it between batches.
 */
#pragma once

#include "cli/print.h"
#include "ops/task.h"

// clang-format off
#define DATABASE_OPTION {"database", "NAME", "Only this database of the config."}
#define DRY_RUN_OPTION {"dry-run", NULL, "Say what it would do, and change nothing."}
// clang-format on

/* The result may be NULL, with an error or because the action has printed it. */
typedef Result *(*Action)(const Invocation *invocation, const Task *task, GError **error);

/* Shows a result to people. */
typedef void (*Presenter)(const Invocation *invocation, Result *result);

/* Prints the result as JSON, or else as the tables and then by the presenter; either may be NULL. */
bool operate(const Invocation *invocation, Action action, const Table *tables, Presenter present, GError **error);

/* Leaves `value` as it is if the option was not given. */
bool operate_count(const Invocation *invocation, const char *option, int64_t max, int64_t *value, GError **error);

/* The item of a list in an object, or NULL past its end. */
Result *operate_item(const Result *object, const char *list, size_t index);
