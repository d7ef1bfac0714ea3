/* Inserts into outbox_message, as an application would. */
#pragma once

#include "db/db.h"

#define ENQUEUE_MAX_ROWS 100 /* few enough for the drivers to keep the statement prepared */

/* One statement for 1 to ENQUEUE_MAX_ROWS rows, in their order. Only their content and deliver_at_us are read. */
bool enqueue_rows(Db *db, const MessageRow *rows, size_t count, GError **error);

/* In a transaction: any number of rows, in their order. Each gets its `origin`, which its message id is made of. */
bool enqueue_identified(Db *db, MessageRow *rows, size_t count, GError **error);
