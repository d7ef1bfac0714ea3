#include "relay/source.h"

#include "core/error.h"
#include "relay/archiver.h"
#include "relay/head.h"
#include "relay/keeper.h"
#include "relay/log_cache.h"
#include "relay/shard.h"

#define COMPLAINT_GAP_US (30 * SECOND)
#define STALE_PATIENCE_US (5 * SECOND)
#define STALE_RUN_GAP_US (2 * SECOND) /* longer than any pause before a job is tried again */

Source *source_new(Context *context, const DatabaseConfig *database, Pool *pool)
{
    Source *source = g_new(Source, 1);
    *source = (Source){
        .context = context,
        .name = g_strdup(database->name),
        .url = g_strdup(database->url),
        .pool = pool,
        .shards = g_ptr_array_new(),
        .routes = g_hash_table_new(NULL, NULL),
    };
    source->head = head_new(source);
    source->keeper = keeper_new(source);
    source->log = log_cache_new(source);
    source->archiver = archiver_new(source);
    return source;
}

void source_free(Source *source)
{
    while (source->shards->len > 0)
        shard_drop(source->shards->pdata[0]);
    head_free(source->head);
    keeper_free(source->keeper);
    log_cache_free(source->log);
    archiver_free(source->archiver);
    source->context->host.close_pool(source->context->host.data, source->pool);
    g_clear_pointer(&source->catalog, catalog_unref);
    g_ptr_array_unref(source->shards);
    g_hash_table_unref(source->routes);
    g_free(source->name);
    g_free(source->url);
    g_free(source);
}

void source_submit(Source *source, Lane lane, Job *job)
{
    job->source = source;
    job->submitted_at_us = context_now(source->context);
    job->ran = false;
    source->jobs_out++;
    source->context->host.submit(source->context->host.data, source->pool, lane, job);
}

void job_run(Job *job, Db *db)
{
    job->ran = true;
    bool succeeded = job->run(job, db, &job->error);
    g_assert(succeeded == (job->error == NULL));
}

void job_finish(Job *job)
{
    Source *source = job->source;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    if (!job->ran)
        error = g_error_new_literal(DB_ERROR, DB_ERROR_UNAVAILABLE, "cancelled");
    job->done(job, error);
    if (--source->jobs_out == 0 && source->left)
        timer_set_in(&source->context->review, 0);
}

int64_t source_now(const Source *source)
{
    return context_now(source->context) + source->clock_offset_us;
}

/* A relay that is at work outlasts these too, since its other databases still need it. */
static bool ends_the_run(const Source *source, const GError *error)
{
    bool lasting = error->domain == DB_ERROR ? error->code == DB_ERROR_REFUSED || error->code == DB_ERROR_NO_TABLE
                                             : error->code != OUTBOX_ERROR_STALE;
    return lasting && (source->context->drain || (source->context->starting && source->catalog == NULL));
}

/* Stale state is routine, unless reloading does not cure it, as when somebody has deleted from the log. */
static bool is_routine(Source *source, const GError *error, int64_t now_us)
{
    if (!g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_STALE))
        return false;
    if (source->stale_at_us == 0 || now_us - source->stale_at_us > STALE_RUN_GAP_US)
        source->stale_since_us = now_us;
    source->stale_at_us = now_us;
    return now_us - source->stale_since_us < STALE_PATIENCE_US;
}

void source_complain(Source *source, const char *doing, const GError *error)
{
    if (ends_the_run(source, error)) {
        OutboxError code = error->domain == DB_ERROR ? OUTBOX_ERROR_FAILED : (OutboxError)error->code;
        if (source->context->fatal == NULL)
            outbox_fail(&source->context->fatal, code, "database %s: %s", source->name, error->message);
        timer_set_in(&source->context->review, 0);
        return;
    }
    int64_t now_us = context_now(source->context);
    if (source->left || is_routine(source, error, now_us) ||
        (source->complained_at_us != 0 && now_us - source->complained_at_us < COMPLAINT_GAP_US))
        return;
    source->complained_at_us = now_us;
    source->unreachable = g_error_matches(error, DB_ERROR, DB_ERROR_UNAVAILABLE);
    g_warning("database %s: %s failed and will be tried again: %s", source->name, doing, error->message);
}

void source_answered(Source *source)
{
    if (!source->unreachable)
        return;
    source->unreachable = false;
    source->complained_at_us = 0;
    g_message("database %s: answering again", source->name);
}

void source_wake_shards(Source *source)
{
    for (guint i = 0; i < source->shards->len; i++)
        shard_wake(source->shards->pdata[i]);
}

void source_reload_shards(Source *source)
{
    g_autoptr(GPtrArray) shards = g_ptr_array_copy(source->shards, NULL, NULL);
    for (guint i = 0; i < shards->len; i++)
        shard_reload(shards->pdata[i]);
    log_cache_flush(source->log);
}

void source_leave(Source *source)
{
    source->leaving = true;
    keeper_leave(source->keeper);
}
