/*
 * Replaces the content of a key's messages with a tombstone. The topic, the key, the id and the times stay.
 *
 * 1. The intake comes first, so a row that is sequenced meanwhile is found among the others.
 * 2. Those are found in one snapshot, and named by seq, which stays the same wherever a row moves.
 * 3. A batch is changed in every table at once, under every lease's lock, so nothing moves or is copied meanwhile.
 */
#pragma once

#include "db/db.h"

/* Set the first three members. */
typedef struct {
    const char *key;
    int64_t installation;
    bool dry_run;

    int64_t erased;    /* messages */
    int64_t discarded; /* their rows in outbox_retry and outbox_dead */
    bool done;

    bool intake_done;
    int64_t after; /* an id in the intake, then a seq */
    DbRows *rows;
    size_t next_row;
} Erasure;

/* One batch, in one transaction. Call it until it is done. */
bool erasure_step(Erasure *erasure, Db *db, GError **error);

/* The seqs of the tombstones in outbox_log with after_seq < seq <= last_seq, ascending. */
GArray *erasure_tombstones(Db *db, int64_t after_seq, int64_t last_seq, GError **error);

void erasure_clear(Erasure *erasure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Erasure, erasure_clear)
