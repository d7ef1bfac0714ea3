/* Reads the log for all shards of one database, so that routes near each other cost one read between them. */
#pragma once

#include "relay/source.h"
#include "store/log.h"

typedef struct LogCache LogCache;

LogCache *log_cache_new(Source *source);
void log_cache_free(LogCache *cache);

/* The batch with the entry after this seq, or NULL. Valid until control returns to the timers. */
const LogBatch *log_cache_find(const LogCache *cache, int64_t after_seq);

/* Starts a read unless one is under way for that entry. The source's shards are woken when it ends. */
void log_cache_read(LogCache *cache, int64_t after_seq, size_t max_bytes);

/* Takes a batch whose reading began in that era, and wakes the shards. */
void log_cache_add(LogCache *cache, LogBatch *batch, uint64_t era);
uint64_t log_cache_era(const LogCache *cache);

/* Starts a new era. */
void log_cache_flush(LogCache *cache);
