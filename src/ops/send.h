/* Enqueues messages: all of them, or none. */
#pragma once

#include "ops/databases.h"
#include "ops/spool.h"

/* A usage error if the relay would make a dead letter of the row, or a text column could not hold it. */
bool send_check(const MessageRow *row, GError **error);

/* Checks an object with outbox_message's column names, and adds it. The text must have passed json_is_one_value. */
bool send_add_object(Spool *spool, Bytes json, GError **error);

/* One transaction. Returns {"count", "message_id"}; the id is null unless there is exactly one message. */
Result *send_commit(Db *db, Spool *spool, GError **error);
