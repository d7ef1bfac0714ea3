/* outbox_message, as the sequencer sees it. Nothing here waits for a producer's row or makes a producer wait (G5). */
#pragma once

#include "core/gaps.h"
#include "db/db.h"

enum {
    PEEK_ID,
    PEEK_SIZE,
    PEEK_TOPIC,
    PEEK_NOW
};

/*
 * The first committed rows in the ranges, of which the last has no end, by id and from one snapshot. An absurdly long
 * topic comes as NULL.
 */
DbRows *intake_peek(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error);

/* In a transaction: moves exactly these rows to the log, after head. OUTBOX_ERROR_STALE if one is gone. */
bool intake_move(Db *db, const GArray *ids, int64_t head, int64_t logged_at_us, GError **error);

/* The first ids in the ranges, ascending; where the database can show them, uncommitted ones too. */
GArray *intake_ids(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error);
