/* Works out what became of one message on each route, what it waits for, and which commands help. */
#pragma once

#include "ops/task.h"

/* Adds its story to the list, if the database has it. `progress` is from trace_progress. */
bool story_add(const Site *site, const DbRows *progress, MessageOrigin origin, Result *list, GError **error);
