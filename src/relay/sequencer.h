/* Moves committed rows from the intake to the log. It runs inside the head's jobs, and keeps state between them. */
#pragma once

#include "store/catalog.h"
#include "store/lease.h"
#include "store/log.h"

typedef struct Sequencer Sequencer;

/* It is valid for one lease, one catalog and one connection; after a failure, make a new one. */
Sequencer *sequencer_new(const Lease *lease, int64_t installation, Catalog *catalog, size_t max_rows);
void sequencer_free(Sequencer *sequencer);

/*
 * Moves at most one batch, and adds it to *head. `more` tells whether another is waiting. OUTBOX_ERROR_STALE if the
 * lease, the head or the routes have changed. Unless `entries` is NULL, a small batch is also left there, for the
 * caller to free even after a failure.
 */
bool sequencer_step(Sequencer *sequencer, Db *db, int64_t *head, bool *more, LogBatch **entries, GError **error);
