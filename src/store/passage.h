/* How many of a route's own messages lie between two of its positions, from a bounded number of log entries. */
#pragma once

#include "store/catalog.h"

/* The entries read so far, which routes at nearby positions share. */
typedef GHashTable Passage;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Passage, g_hash_table_unref)

Passage *passage_new(void);

/* Of the entries with after < seq <= last. Exact for up to 1,024 of them; beyond that, the last stand for all. */
bool passage_count(Passage *passage, Db *db, const StoredRoute *route, int64_t after, int64_t last, double *count,
                   GError **error);
