/*
 * A shard's durable state. Every message of the shard at or before its position is delivered, or has a row in
 * outbox_retry, outbox_dead or outbox_history that was written no later than the position (G1).
 */
#pragma once

#include "store/lease.h"
#include "store/log.h"

typedef struct {
    LogAnchor position;
    int64_t version;
    int64_t shards;
    int64_t catalog_version; /* routes older than this may not fit the position */
    char *throttled_by;
    GHashTable *held_keys;
} ShardState;

void shard_state_clear(ShardState *state);

/* With pass_dead, dead letters first stop holding their keys. OUTBOX_ERROR_STALE if the lease has changed hands. */
bool checkpoint_load(Db *db, const Lease *lease, bool pass_dead, ShardState *state, GError **error);

typedef struct {
    Lease lease;
    int64_t version;  /* that it follows */
    LogAnchor cursor; /* the last entry that the shard has read */
    int64_t position;
    char *throttled_by;
    GArray *changes; /* Change */

    /* Results. */
    GArray *emptied_keys;
    bool made_due;
    bool tried;
    bool written;
} Checkpoint;

/*
 * One transaction. After any failure but OUTBOX_ERROR_STALE, the same checkpoint can be tried again: the version shows
 * whether it was committed after all.
 */
bool checkpoint_write(Db *db, Checkpoint *checkpoint, GError **error);

/*
 * The seqs after after_seq for which the route has a row already, ascending; the log must not send these again.
 * The list is complete up to *complete_to, which is NEVER if there are no more.
 */
GArray *checkpoint_recorded_after(Db *db, int64_t route_id, int64_t after_seq, int64_t *complete_to, GError **error);
