/* Reads the log, and the archive where the log no longer has an entry. */
#pragma once

#include "db/db.h"

/* Names the entry at a seq, so that a log that was rewritten (by a failover to a lagging replica) is noticed. */
typedef struct {
    int64_t seq;
    int64_t row_id; /* both 0 where there is no entry */
    int64_t logged_at_us;
} LogAnchor;

LogAnchor log_anchor_of(const Message *message);
bool log_anchor_equal(LogAnchor a, LogAnchor b);
bool log_anchor_read(Db *db, int64_t seq, LogAnchor *anchor, GError **error);

/* The LogAnchor of each of these distinct, ascending seqs that is still in the log. */
GArray *log_anchors_read(Db *db, const GArray *seqs, GError **error);

typedef struct {
    LogAnchor before;
    GPtrArray *messages; /* Message; consecutive, and at least one */
    size_t memory_bytes;
    /* For each, the index of the first with its topic, so that a route need judge only that one. */
    guint *first_of_topic;
} LogBatch;

/* Entries after after_seq, up to last_seq or about max_bytes. OUTBOX_ERROR_STALE if the first is not there. */
LogBatch *log_read(Db *db, int64_t installation, int64_t after_seq, int64_t last_seq, size_t max_bytes, GError **error);
void log_batch_free(LogBatch *batch);

/* The position just before the first entry that is still kept and was logged at or after the time; at most head. */
bool log_position_at(Db *db, int64_t time_us, int64_t head, int64_t *position, GError **error);
