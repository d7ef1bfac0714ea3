/*
 * A route's lease rows, as a command changes them under running relays. Everything here is for a transaction.
 * Rows are locked in the order of outbox_lease's key: the archiver's, the sequencer's, then routes by id.
 */
#pragma once

#include "store/lease.h"

typedef struct {
    int64_t lowest_position;
    int64_t highest_token;
} Shards;

/* Holds off the route's checkpoints; for ROUTE_NONE, the sequencer. shards may be NULL. */
bool shards_lock(Db *db, int64_t route_id, Shards *shards, GError **error);

/* Has the holders look for due rows, at their next heartbeat. */
bool shards_wake(Db *db, int64_t route_id, GError **error);

/* Ends the leases, so that holders forget what they have in memory. Shards past the position go back to it. */
bool shards_fence(Db *db, int64_t route_id, int64_t position, GError **error);

/* Replaces the locked shards with that many, at their lowest position. No old lease matches a new row. */
bool shards_replace(Db *db, int64_t route_id, const Shards *old, int64_t count, GError **error);
