/* Reads outbox_half, with no lock. The messages of each state and checker are a queue, in the order of state_at. */
#pragma once

#include "store/half.h"

typedef struct {
    char *checker;
    int64_t overdue_us; /* how long ago its first message's state_at was; negative while that is to come */
} HalfQueue;

/* A HalfQueue for each checker that has messages in that state. One probe for each. */
GArray *half_queues(Db *db, HalfState state, GError **error);

/* The first column has ids whose state_at has come: the earliest, or the latest. */
DbRows *half_due(Db *db, HalfState state, const char *checker, bool latest, size_t limit, GError **error);

#define HALF_COUNT_MAX_ROWS 100000

/* How many messages are in that state, up to HALF_COUNT_MAX_ROWS; or -1. */
int64_t half_count(Db *db, HalfState state, GError **error);

/* Borrows from the rows. Times are NEVER where there is none, and texts NULL. */
typedef struct {
    const char *id;
    HalfState state;
    HalfDecider decided_by;
    const char *checker;
    int64_t state_at_us;
    int64_t reserved_at_us;
    int64_t deliver_at_us;
    int64_t checks;
    const char *last_error;
    const char *topic;
    const char *key;
    int64_t now_us;
} HalfEntry;

HalfEntry half_entry(const DbRows *rows, size_t row);

/* One row for half_entry, or none. */
DbRows *half_find(Db *db, const char *id, GError **error);

/* Rows of undecided messages, by state, checker, state_at and id, which is all that is read of `after`. It may be NULL.
 */
DbRows *half_undecided(Db *db, const HalfEntry *after, size_t limit, GError **error);
