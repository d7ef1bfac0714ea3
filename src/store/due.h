/* Reads the rows of outbox_retry that a shard may send now. */
#pragma once

#include "store/changes.h"
#include "store/lease.h"

typedef struct {
    Message *message;
    bool holds;
    Attempts attempts;
    int64_t replayed_at_us;
} DueMessage;

typedef struct {
    int64_t installation;
    Lease lease;
    int64_t shards;
    int64_t now_us;
    GArray *loaded; /* ascending: the seqs that the shard has in memory already */
    size_t max_rows;
    size_t max_bytes;
} DueRequest;

/*
 * DueMessages by seq: those that are due, and some that wait right behind them, which may follow in order.
 * next_due_us becomes the time of the earliest row that is left, or NEVER.
 */
GArray *due_read(Db *db, const DueRequest *request, int64_t *next_due_us, GError **error);

/* Whether the intake has a row, or one of these routes something to do now. Returns 1, 0, or -1 on failure. */
int due_anywhere(Db *db, const GArray *route_ids, GError **error);
