/*
 * Finds a log or archive entry by its row id. An index on that would add a tenth to the cost of every message; ids
 * come nearly in order, so outbox_block just notes which blocks of seqs have ids from which blocks.
 */
#pragma once

#include "db/db.h"

#define BLOCK_SIZE 1024

/*
 * In the transaction that gives the ids the seqs after head. head_id is the id at head if the caller has noted that
 * entry itself, which saves most writes; else NULL.
 */
bool blocks_note(Db *db, const GArray *ids, int64_t head, const int64_t *head_id, GError **error);

/* The entry's seq, 0 if there is none, or -1. */
int64_t blocks_find(Db *db, MessageOrigin origin, GError **error);

/* Under the sequencer's lock, once the entries up to last_seq are deleted. */
bool blocks_forget(Db *db, int64_t last_seq, GError **error);
