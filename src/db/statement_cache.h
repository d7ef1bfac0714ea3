/* Keeps a connection's most recently used prepared statements. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GQueue entries; /* the most recently used first */
} StatementCache;

/* Removes and returns the statement prepared for this text, or NULL. */
void *statement_cache_take(StatementCache *cache, const char *sql);

/*
 * Returns a statement for the caller to close, or NULL: the oldest, or this one if it is not worth keeping, as a long
 * one is not unless it is known to recur.
 */
void *statement_cache_put(StatementCache *cache, const char *sql, void *statement, bool recurs);

/* Removes and returns the oldest statement, or NULL. */
void *statement_cache_evict(StatementCache *cache);
