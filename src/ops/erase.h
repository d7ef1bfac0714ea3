#pragma once

#include "ops/task.h"

/* As task_run. Each database has "erased" (messages) and "discarded" (their retries and dead letters). */
Result *erase_key(const Task *task, const char *key, GError **error);
