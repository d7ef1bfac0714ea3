/* Changes to a route, in every database that has it. Results are as from task_run, with one of "routes" for each. */
#pragma once

#include "ops/task.h"

Result *route_pause(const Task *task, const char *name, bool paused, GError **error);

/* `to` is "earliest", a message id or a time. If any database refuses it or cannot be read, none is changed. */
Result *route_rewind(const Task *task, const char *name, const char *to, GError **error);

/* Makes the stored filter and shards those of the task's config. */
Result *route_apply(const Task *task, const char *name, GError **error);

Result *route_drop(const Task *task, const char *name, GError **error);
