/* What the endpoints that stand for commands share. */
#pragma once

#include "api/call.h"
#include "ops/task.h"

// clang-format off
#define DATABASE_FIELD {"database", API_TEXT, "Only this database of the config."}
#define DRY_RUN_FIELD {"dry_run", API_FLAG, "Say what would happen, and change nothing."}
// clang-format on

/* The shape of a result from task_run. Each argument is empty, or members that start with a comma. */
#define TASK_SHAPE(of_each_database, beside) \
    "{'dry_run': 'boolean', 'databases': [{'name': 'string', 'error': 'string?'" of_each_database "}]" beside "}"

/* It has the call's "database" and "dry_run", and stops between two batches once the call should. */
Task api_task(ApiCall *call);

/* The handler of an endpoint that has `act`. */
void api_operate(ApiCall *call);
