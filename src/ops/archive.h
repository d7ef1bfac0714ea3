#pragma once

#include "ops/task.h"

/* As task_run: does all that the retention asks for. Each database has a count for each kind of row. */
Result *archive_now(const Task *task, const RetentionConfig *retention, GError **error);

/* Takes one message, which it borrows. It is never called from two threads at once. */
typedef bool (*ExportWriter)(Result *message, void *data, GError **error);

/*
 * Writes the messages that were logged from since_us to just before until_us, archived or not: one database after the
 * other, each in the order of its log. It stops at the first failure.
 */
bool archive_export(const Task *task, int64_t since_us, int64_t until_us, ExportWriter write, void *data,
                    GError **error);
