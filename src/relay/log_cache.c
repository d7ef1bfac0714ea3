#include "relay/log_cache.h"

#include "core/error.h"
#include "relay/batch_size.h"
#include "relay/head.h"
#include "relay/shard.h"

#define CACHE_MAX_BYTES (12 * MIB) /* for all databases together */
#define CACHE_MAX_BATCHES 64
#define NEAR_ENTRIES (16 * (int64_t)READ_MAX_ROWS)
#define CACHE_IDLE_US SECOND
#define RETRY_US (250 * MILLISECOND)
#define SMALLEST_ENTRY_BYTES KIB /* while it is read: in the result, and as a message */

struct LogCache {
    Source *source;
    GQueue batches; /* LogBatch, newest first */
    size_t bytes;
    GPtrArray *reads; /* Read: under way */
    uint64_t era;
    size_t batch_rows;
    int64_t used_at_us;
    Timer trim;
    Timer retry;
};

typedef struct {
    Job job;
    uint64_t era;
    int64_t installation;
    int64_t after_seq;
    int64_t last_seq;
    size_t max_bytes;
    LogBatch *batch;
} Read;

static void drop(LogCache *cache, GList *link)
{
    LogBatch *batch = link->data;
    cache->bytes -= batch->memory_bytes;
    log_batch_free(batch);
    g_queue_delete_link(&cache->batches, link);
}

static void keep_at_most(LogCache *cache, size_t batches, size_t bytes)
{
    while (cache->batches.length > batches || cache->bytes > bytes)
        drop(cache, cache->batches.tail);
}

/* A shard that has to read for itself falls further behind, so batches are kept for those that follow closely. */
static bool is_awaited(const Source *source, const LogBatch *batch)
{
    for (guint i = 0; i < source->shards->len; i++) {
        const Shard *shard = source->shards->pdata[i];
        int64_t ahead = batch->before.seq + batch->messages->len - shard->cursor.seq;
        if (ahead > 0 && ahead <= NEAR_ENTRIES && shard_is_active(shard))
            return true;
    }
    return false;
}

void log_cache_flush(LogCache *cache)
{
    cache->era++;
    keep_at_most(cache, 0, 0);
}

static void trim(void *data)
{
    LogCache *cache = data;
    const Context *context = cache->source->context;
    bool idle = context_now(context) >= cache->used_at_us + CACHE_IDLE_US;
    for (GList *link = cache->batches.head, *next = NULL; link != NULL; link = next) {
        next = link->next;
        if (!is_awaited(cache->source, link->data))
            drop(cache, link);
    }
    keep_at_most(cache, idle ? 0 : CACHE_MAX_BATCHES, CACHE_MAX_BYTES / context->config->databases->len);
    if (!idle)
        timer_set(&cache->trim, cache->used_at_us + CACHE_IDLE_US);
}

const LogBatch *log_cache_find(const LogCache *cache, int64_t after_seq)
{
    for (const GList *link = cache->batches.head; link != NULL; link = link->next) {
        const LogBatch *batch = link->data;
        if (batch->before.seq <= after_seq && after_seq < batch->before.seq + batch->messages->len)
            return batch;
    }
    return NULL;
}

uint64_t log_cache_era(const LogCache *cache)
{
    return cache->era;
}

void log_cache_add(LogCache *cache, LogBatch *batch, uint64_t era)
{
    source_wake_shards(cache->source);
    if (era != cache->era) {
        log_batch_free(batch);
        return;
    }
    g_queue_push_head(&cache->batches, batch);
    cache->bytes += batch->memory_bytes;
    cache->used_at_us = context_now(cache->source->context);
    /* Set anew, it fires after the shards that were just woken have had the batch. */
    timer_cancel(&cache->trim);
    timer_set_in(&cache->trim, 0);
}

static bool run(Job *job, Db *db, GError **error)
{
    Read *read = (Read *)job;
    read->batch = log_read(db, read->installation, read->after_seq, read->last_seq, read->max_bytes, error);
    return read->batch != NULL;
}

static void done(Job *job, const GError *error)
{
    g_autofree Read *read = (Read *)job;
    Source *source = job->source;
    LogCache *cache = source->log;
    g_ptr_array_remove(cache->reads, read);
    if (error != NULL) {
        source_complain(source, "reading the log", error);
        if (g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_STALE))
            head_refresh(source->head);
        cache->batch_rows = BATCH_FIRST_ROWS;
        timer_set_in(&cache->retry, RETRY_US);
        return;
    }
    cache->batch_rows = batch_rows_next(cache->batch_rows, (size_t)(read->last_seq - read->after_seq),
                                        read->batch->messages->len, READ_MAX_ROWS);
    log_cache_add(cache, read->batch, read->era);
}

void log_cache_read(LogCache *cache, int64_t after_seq, size_t max_bytes)
{
    if (cache->retry.place != NULL)
        return;
    for (guint i = 0; i < cache->reads->len; i++) {
        const Read *other = cache->reads->pdata[i];
        if (other->after_seq <= after_seq && after_seq < other->last_seq)
            return;
    }
    Source *source = cache->source;
    size_t rows = MIN(cache->batch_rows, max_bytes / SMALLEST_ENTRY_BYTES + 1);
    Read *read = g_new(Read, 1);
    *read = (Read){
        .job = {run, done},
        .era = cache->era,
        .installation = source->installation,
        .after_seq = after_seq,
        .last_seq = MIN(after_seq + (int64_t)rows, source->head_seq),
        .max_bytes = max_bytes,
    };
    g_ptr_array_add(cache->reads, read);
    source_submit(source, LANE_LOG, &read->job);
}

static void retry(void *source)
{
    source_wake_shards(source);
}

LogCache *log_cache_new(Source *source)
{
    LogCache *cache = g_new(LogCache, 1);
    *cache = (LogCache){
        .source = source,
        .reads = g_ptr_array_new(),
        .batch_rows = BATCH_FIRST_ROWS,
        .trim = context_timer(source->context, trim, cache),
        .retry = context_timer(source->context, retry, source),
    };
    return cache;
}

void log_cache_free(LogCache *cache)
{
    log_cache_flush(cache);
    timer_cancel(&cache->trim);
    timer_cancel(&cache->retry);
    g_ptr_array_unref(cache->reads);
    g_free(cache);
}
