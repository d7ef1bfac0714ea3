/*
 * The messages that one shard has in memory, and the order in which they may go (G4). No I/O and no clock.
 *
 * 1. Only the first message of a key is ready; the rest follow it, one at a time or in the same batch.
 * 2. held_keys has every key with a queue in the database, or about to have one. A message from the log whose key is
 *    held joins that queue. A key too many costs one such detour, after which the checkpoint reports it empty.
 * 3. When one message of a key is noted for a row, so are all of that key in the window.
 * 4. The position stays before every message from the log that is neither delivered nor noted (G1).
 */
#pragma once

#include "store/changes.h"
#include "store/due.h"

typedef struct KeyQueue KeyQueue;

typedef struct Item {
    Message *message;
    Attempts attempts;
    int64_t replayed_at_us;
    size_t max_batch; /* lowered each time a batch with it is rejected */

    /* The window's own. */
    Fate fate;
    int64_t due_at_us;
    bool from_log, ordered, holds, stored, sending, noted, settled;
    KeyQueue *queue;
    struct Item *next_of_key;
    GList uncovered_link;
} Item;

typedef enum {
    FROM_LOG,
    FROM_RETRY,
    ORIGINS
} Origin;

typedef struct {
    GHashTable *held_keys;
    GHashTable *queues;        /* key hash to KeyQueue */
    GHashTable *stored;        /* seq to each Item that has a row in outbox_retry */
    GQueue uncovered;          /* by seq: what holds the position back */
    GPtrArray *noted;          /* what the next checkpoint must write */
    GPtrArray *ready[ORIGINS]; /* heaps, lowest seq first, so that the position keeps moving */
    size_t bytes[ORIGINS];
    size_t *all_bytes;
    bool let_go_of_rows; /* some that may be due are no longer in memory */
} Window;

/* Takes over held_keys. Adds the size of its messages to *all_bytes. */
Window *window_new(GHashTable *held_keys, size_t *all_bytes);
void window_free(Window *window);

/*
 * In the order of the log. False if it goes straight to outbox_retry: behind its key, or delayed and so with no place
 * in its key's order.
 */
bool window_admit(Window *window, Message *message, bool delayed);
void window_admit_due(Window *window, DueMessage *due);

/* Whether an ordered message of the same key is in memory. */
bool window_has_key(const Window *window, const Message *message);

/* The next that may be sent, or NULL. */
Item *window_peek(const Window *window, Origin origin);
Item *window_take(Window *window, Origin origin);

/* Adds item->next_of_key to the batch that item is in. */
Item *window_take_follower(Item *item);

/* Whether a taken item is the first of its key. The others in a batch share its end, unless that is delivery. */
bool item_leads(const Item *item);

/* The ends of a taken item that leads. All but the first may free it, and the last two its followers too. */
void window_put_back(Window *window, Item *item);
void window_finish(Window *window, Item *item, Fate delivered_or_discarded);
void window_postpone(Window *window, Item *item, int64_t due_at_us);
void window_bury(Window *window, Item *item, bool holds_key);

/* Notes everything up to seq for a row, so that the position can pass it. What is in flight or ready stays so. */
void window_spill(Window *window, int64_t seq, int64_t now_us);

/* cursor is the last entry read from the log. The position is valid together with the changes taken at that time. */
int64_t window_position(const Window *window, int64_t cursor);
GArray *window_take_changes(Window *window);

/* A checkpoint found that these keys have no queue. */
void window_release_keys(Window *window, const GArray *key_hashes);

/* Ascending. */
GArray *window_stored_seqs(const Window *window);
