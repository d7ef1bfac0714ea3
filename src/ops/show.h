/* A message's story on each route. Results are as from task_run, with "messages"; finding none is an error. */
#pragma once

#include "ops/task.h"

#define SHOW_DEFAULT_LIMIT 20
#define SHOW_MAX_LIMIT 1000

Result *show_id(const Task *task, const char *id, GError **error);

/* The key's latest messages in each database, oldest first. A database's "more" says that it has earlier ones. */
Result *show_key(const Task *task, const char *key, int64_t limit, GError **error);
