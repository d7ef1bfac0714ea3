/* Enqueues messages: all of them, or none. */
#pragma once

#include "ops/databases.h"
#include "ops/spool.h"

/* A usage error if the relay would make a dead letter of the row, or a text column could not hold it. */
bool send_check(const MessageRow *row, GError **error);

/*
 * Reads and checks an object with outbox_message's column names, which must have passed json_is_one_value. Members
 * named in `others` (which ends with NULL, or is NULL) are passed over. The row points into the text, and into what is
 * added to `kept`, which must free with g_free.
 */
bool send_read_object(Bytes json, const char *const *others, GPtrArray *kept, MessageRow *row, GError **error);

/* Makes the error say whether the messages may be there. `committing` is true if all had been inserted. */
void send_explain(GError **error, bool committing);

/* One transaction. Returns {"count", "message_id"}; the id is null unless there is exactly one message. */
Result *send_commit(Db *db, Spool *spool, GError **error);
