/*
 * A key's queue on a route: its rows in outbox_retry and outbox_dead that hold it, by seq (G4).
 *
 * 1. If a message has such a row, every earlier message of its key has one too, or has been delivered or let pass.
 * 2. The first row of a queue is dead or has a due_at. Whoever removes rows restores this with queues_advance, under
 *    the lock of the shard's lease row.
 */
#pragma once

#include "db/db.h"

/* A set of key hashes. */
GHashTable *key_set_new(void);
void key_set_add(GHashTable *set, int64_t key_hash);
void key_set_remove(GHashTable *set, int64_t key_hash);
bool key_set_contains(GHashTable *set, int64_t key_hash);

/* The keys of one shard that have a queue. */
GHashTable *queues_load_keys(Db *db, int64_t route_id, int64_t shard, int64_t shards, GError **error);

/*
 * In a transaction: makes the first row of each key's queue due, if it was only waiting. Keys that have no queue
 * are added to `emptied`, which may be NULL. Returns the number of rows made due, or -1.
 */
int64_t queues_advance(Db *db, int64_t route_id, const GArray *key_hashes, GArray *emptied, GError **error);

/* The same, but they become due only after the delay. */
int64_t queues_advance_in(Db *db, int64_t route_id, const GArray *key_hashes, int64_t delay_us, GError **error);

/* The first seq of the key's queue, or NEVER. */
bool queues_first(Db *db, int64_t route_id, int64_t key_hash, int64_t *seq, GError **error);

/* In a transaction: up to max_rows of the shard's dead letters stop holding their keys. Returns how many, or -1. */
int64_t queues_pass_dead(Db *db, int64_t route_id, int64_t shard, int64_t shards, size_t max_rows, GError **error);

enum {
    QUEUE_KEY_HASH,
    QUEUE_SEQ,
    QUEUE_SIZE,
    QUEUE_DUE_AT,
    QUEUE_FIRST_DEAD_SEQ
};

/* The first rows that outbox_retry has of each key's queue, by key and seq. */
DbRows *queues_read(Db *db, int64_t route_id, const GArray *key_hashes, size_t rows_per_key, GError **error);
