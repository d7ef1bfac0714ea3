/* Takes rows out of outbox_retry, outbox_dead and outbox_history, in batches that keep transactions short. */
#pragma once

#include "db/db.h"

#define REMOVAL_MAX_ROWS 1000

/* How many rows, from `first` on, make a batch: at most max_rows, and a few megabytes by the column of sizes. */
size_t removal_fit(const DbRows *rows, size_t first, size_t max_rows, size_t size_column);

/*
 * Each of these is for a transaction that has locked the route's shards, takes seqs in ascending order, and returns
 * how many of them it found, or -1. The keys that they held go on. A letter that died after died_by_us is left.
 */
int64_t removal_discard_dead(Db *db, int64_t route_id, const GArray *seqs, int64_t died_by_us, GError **error);
/* The caller must also fence the shards, which may have these rows in memory. */
int64_t removal_discard_pending(Db *db, int64_t route_id, const GArray *seqs, GError **error);

/* Deletes one batch of the route's rows before that seq, leaving no trace. Returns how many, or -1. */
int64_t removal_purge(Db *db, const char *table, int64_t route_id, int64_t before_seq, GError **error);
