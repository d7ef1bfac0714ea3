/* Writes what became of messages that a route did not simply deliver: outbox_retry, outbox_dead and outbox_history. */
#pragma once

#include "db/db.h"

typedef enum {
    FATE_PENDING,
    FATE_DEAD,
    FATE_DELIVERED,
    FATE_DISCARDED,
} Fate;

#define DUE_AFTER_ITS_KEY 0 /* stored as NULL */

typedef struct {
    int64_t retry_count;
    int64_t total;
    char *last_error; /* "cause" or "cause: detail", or NULL */
    char *trail;      /* the latest failures, one a line: microseconds, a space, the error; or NULL */
} Attempts;

void attempts_clear(Attempts *attempts);

/* Makes the error short and clean, and keeps it as the last one and on the trail. */
void attempts_note(Attempts *attempts, int64_t now_us, const char *error);

typedef struct {
    int64_t seq;
    int64_t key_hash;
    bool ordered; /* it has a place in its key's queue */
    bool holds;   /* and keeps it */
    bool stored;  /* it is in outbox_retry; else it is copied from the log */
    Fate fate;
    int64_t due_at_us; /* if pending */
    Attempts attempts;
} Change;

/* An array of Change, which frees their attempts. */
GArray *changes_new(void);

/*
 * In a transaction. At most one change for each seq. Dead letters are stored with their alert (G7).
 * OUTBOX_ERROR_STALE if a message is not where its change says.
 */
bool changes_write(Db *db, int64_t route_id, const GArray *changes, GError **error);
