/* Finds and counts dead letters. Nothing here locks. */
#pragma once

#include "db/db.h"

/* A letter must meet every condition that is set. */
typedef struct {
    const GArray *origins; /* MessageOrigin: it is one of these; or NULL */
    const char *topic;     /* a pattern; these four may be NULL */
    const char *key;
    const char *error; /* part of the last error */
    const char *cause; /* all of it up to the first colon */
    int64_t since_us;  /* it died at or after this, and before the next */
    int64_t until_us;
} DeadFilter;

typedef struct {
    int64_t seq;
    MessageOrigin origin;
    int64_t key_hash;
    bool holds;
    int64_t died_at_us;
    int64_t attempts;
    const char *topic; /* empty if it is not valid */
    const char *key;
    const char *last_error;
} DeadLetter;

/* Walks one route's letters by seq, so it meets each at most once. Set the first three members. */
typedef struct {
    const DeadFilter *filter;
    int64_t route_id;
    int64_t after_seq;

    GArray *letters; /* DeadLetter: the current batch, bounded in bytes too; empty at the end */
    DbRows *rows;
    size_t next_row;
} DeadWalk;

bool dead_walk_next(DeadWalk *walk, Db *db, size_t max_rows, GError **error);
void dead_walk_clear(DeadWalk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DeadWalk, dead_walk_clear)

/* The seqs of an array of DeadLetter. */
GArray *dead_seqs(const GArray *letters);

typedef struct {
    int64_t route_id;
    char *cause;
    int64_t count;
    int64_t holding;
    int64_t first_at_us;
    int64_t last_at_us;
} DeadGroup;

/* DeadGroups, the largest first, of one route or, if route_id is negative, of all. */
GPtrArray *dead_summarise(Db *db, int64_t route_id, const DeadFilter *filter, GError **error);
