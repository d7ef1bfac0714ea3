/* What an operator does with half messages. */
#pragma once

#include "core/half.h"
#include "ops/task.h"

#define HALF_LIST_DEFAULT_LIMIT 100
#define HALF_LIST_MAX_LIMIT 10000

/* A usage error that states the rule. */
bool half_check_id(const char *id, GError **error);

/* {"half": [...]}: the undecided, first those that have had all their checks. An entry's "next" is for `after`. */
Result *half_list(const Task *task, int64_t limit, const char *after, GError **error);

/* {"half": [...]}, with the message as half_list shows it, whatever its state; empty if there is none. */
Result *half_show(const Task *task, const char *id, GError **error);

/*
 * HALF_CONFIRM or HALF_CANCEL, each id by itself, up to the first that fails. Returns {"half": [{"database", "id",
 * "state", "changed"}]}. With `force`, a cancel does not ask the decision row.
 */
Result *half_decide(const Task *task, HalfAction action, const GPtrArray *ids, bool force, GError **error);

/* Gives those that have had all their checks as many again. `check` may be NULL. Entries have "rechecked". */
Result *half_recheck(const Task *task, const char *check, GError **error);
