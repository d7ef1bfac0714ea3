/* Finds every row that a message has, wherever it is. Each read is one snapshot, and none locks. */
#pragma once

#include "db/db.h"

typedef enum {
    PLACE_INTAKE,
    PLACE_LOG,
    PLACE_ARCHIVE,
    PLACE_RETRY,
    PLACE_DEAD,
    PLACE_HISTORY,
} Place;

/* The columns of trace_message. Where a table has none of the name, it is 0 or NULL. */
enum {
    TRACE_PLACE,
    TRACE_SEQ,
    TRACE_TOPIC,
    TRACE_KEY,
    TRACE_IDEMPOTENCY_KEY,
    TRACE_ERASED,
    TRACE_DELIVER_AT,
    TRACE_ROUTE_ID,
    TRACE_TIME, /* due_at, died_at or ended_at */
    TRACE_DISCARDED,
    TRACE_RETRY_COUNT,
    TRACE_ATTEMPTS,
    TRACE_LAST_ERROR,
    TRACE_TRAIL,
};

/* By place. */
DbRows *trace_message(Db *db, MessageOrigin origin, GError **error);

/* The MessageOrigins of the key's latest messages, oldest first. */
GArray *trace_key(Db *db, const char *key, size_t max_messages, GError **error);

typedef struct {
    int64_t seq; /* NEVER if the key has no queue */
    MessageOrigin origin;
    bool dead;
} QueueFront;

/* The message that the key's later ones wait for. */
bool trace_queue_front(Db *db, int64_t route_id, int64_t key_hash, QueueFront *front, GError **error);

enum {
    PROGRESS_ROUTE_ID,
    PROGRESS_SHARD,
    PROGRESS_POSITION,
    PROGRESS_SERVED,
    PROGRESS_THROTTLED_BY,
};

/* Every lease row. Read it before a message's rows: a position is saved no earlier than they are. */
DbRows *trace_progress(Db *db, GError **error);
