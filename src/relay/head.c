#include "relay/head.h"

#include "core/error.h"
#include "relay/batch_size.h"
#include "relay/log_cache.h"
#include "relay/sequencer.h"
#include "relay/shard.h"
#include "store/routes.h"
#include "store/schema.h"

#define POLL_MIN_US (MILLISECOND / 2)
#define POLL_MAX_US (50 * MILLISECOND)
#define POLL_MAX_PER_DATABASE_US (10 * MILLISECOND) /* so that idling costs no more with many than with five */
#define POLL_IDLE_DIVISOR 32                        /* a message waits at most this part of the silence before it */
/* A move costs as much as some dozens of rows, so heavy traffic is left to gather. Light traffic never waits. */
#define GATHER_PER_ROW_US 125
#define GATHER_MAX_US (10 * MILLISECOND)
#define POLL_UNUSED_US SECOND
#define RETRY_MIN_US (50 * MILLISECOND)
#define RETRY_MAX_US SECOND

typedef struct {
    Job job;

    Config *to_register; /* or NULL */
    bool revive;
    bool refresh;
    Lease lease;
    size_t max_rows;
    bool wants_entries;

    /* Kept from one job to the next. */
    int64_t installation;
    int64_t connection;
    Catalog *catalog;
    int64_t head_seq;
    Sequencer *sequencer;

    LogBatch *entries; /* or NULL */
    bool more;
    bool single_writer;
} HeadJob;

struct Head {
    HeadJob work;
    Source *source;
    Timer timer;
    bool running;
    bool wants_refresh;
    bool wants_register;
    bool wants_revive;
    uint64_t log_era;
    int64_t moved_at_us;
    int64_t gather_us;
    int64_t retry_us;
};

static bool read_head(HeadJob *work, Db *db, GError **error)
{
    LeaseRow row;
    if (!lease_read(db, LEASE_SEQUENCER, 0, &row, error))
        return false;
    if (work->refresh || work->catalog == NULL || row.version != work->catalog->version ||
        row.position < work->head_seq) {
        Catalog *catalog = catalog_load(db, row.version, error);
        if (catalog == NULL)
            return false;
        g_clear_pointer(&work->catalog, catalog_unref);
        work->catalog = catalog;
    }
    work->head_seq = row.position;
    return true;
}

static bool run(Job *job, Db *db, GError **error)
{
    HeadJob *work = (HeadJob *)job;
    work->more = false;
    work->single_writer = db_traits(db)->single_writer;
    /* A new connection may lead to another server, with an older state. */
    work->refresh |= work->connection != db_connection_count(db);
    if (work->refresh) {
        g_clear_pointer(&work->sequencer, sequencer_free);
        if (!schema_check(db, &work->installation, error) ||
            (work->catalog == NULL && !schema_check_journal(db, error)))
            return false;
        work->connection = db_connection_count(db);
    }
    if (work->to_register != NULL && !routes_register(db, work->to_register, job->source->name, work->revive, error))
        return false;
    if (work->sequencer == NULL && !read_head(work, db, error))
        return false;
    /* New routes are first looked over by the control thread, which registers ours again if they are missing. */
    if (work->lease.owner_id == 0 || work->refresh)
        return true;
    bool is_new = work->sequencer == NULL;
    if (is_new)
        work->sequencer = sequencer_new(&work->lease, work->installation, work->catalog, work->max_rows);
    int64_t head_before = work->head_seq;
    if (!sequencer_step(work->sequencer, db, &work->head_seq, &work->more, work->wants_entries ? &work->entries : NULL,
                        error))
        return false;
    /* A move whose outcome was unknown may have taken the rows since the head was read, and nothing else would tell. */
    LeaseRow row = {.position = work->head_seq};
    if (is_new && work->head_seq == head_before && !lease_read(db, LEASE_SEQUENCER, 0, &row, error))
        return false;
    return row.position == work->head_seq || outbox_fail(error, OUTBOX_ERROR_STALE, "the head has moved");
}

static bool lacks_our_routes(const Source *source)
{
    const GPtrArray *routes = source->context->config->routes;
    for (guint i = 0; i < routes->len; i++) {
        const RouteConfig *route = routes->pdata[i];
        if (g_strv_contains((const char *const *)route->from, source->name) &&
            catalog_route_named(source->catalog, route->name) == NULL)
            return true;
    }
    return false;
}

static void publish(Head *head)
{
    Source *source = head->source;
    const HeadJob *work = &head->work;
    bool rewritten = work->head_seq < source->head_seq || work->installation != source->installation;
    bool moved = work->head_seq != source->head_seq;
    head->gather_us =
        CLAMP(work->head_seq - source->head_seq, 0, GATHER_MAX_US / GATHER_PER_ROW_US) * GATHER_PER_ROW_US;
    source->head_seq = work->head_seq;
    source->installation = work->installation;
    if (work->catalog != source->catalog) {
        if (source->catalog == NULL)
            g_message("database %s: ready", source->name);
        /* A replica that lagged may have our routes, but not their latest topics. */
        head->wants_register |= source->catalog != NULL && work->catalog->version < source->catalog->version;
        g_clear_pointer(&source->catalog, catalog_unref);
        source->catalog = catalog_ref(work->catalog);
        source->routes_changed = true;
        head->wants_register |= lacks_our_routes(source);
        timer_set_in(&source->context->review, 0);
    }
    if (rewritten)
        source_reload_shards(source);
    if (moved) {
        head->moved_at_us = context_now(source->context);
        source_wake_shards(source);
    }
    if (work->entries != NULL)
        log_cache_add(source->log, g_steal_pointer(&head->work.entries), head->log_era);
}

static int64_t poll_delay(const Head *head)
{
    const Source *source = head->source;
    int64_t now_us = context_now(source->context);
    int64_t took_us = MIN(now_us - head->work.job.submitted_at_us, SECOND);
    /* Where writers take turns, the application gets one: a job holds the lock for about half of its time. */
    int64_t turn_us = head->work.single_writer ? took_us / 2 : 0;
    if (head->wants_refresh || head->wants_register || head->work.refresh)
        return 0;
    if (head->work.more)
        return turn_us;
    if (source->sequencer_lease.owner_id == 0 && source->shards->len == 0)
        return POLL_UNUSED_US;
    int64_t idle_us = now_us - head->moved_at_us;
    int64_t longest_us = MAX(POLL_MAX_US, POLL_MAX_PER_DATABASE_US * source->context->config->databases->len);
    int64_t shortest_us = MAX(POLL_MIN_US, head->gather_us);
    return MAX(CLAMP(idle_us / POLL_IDLE_DIVISOR, shortest_us, longest_us), idle_us > 0 ? took_us : turn_us);
}

static void failed(Head *head, const GError *error)
{
    Source *source = head->source;
    head->wants_refresh = true;
    head->wants_register |= head->work.to_register != NULL;
    head->wants_revive |= head->work.revive;
    source_complain(source, source->catalog == NULL ? "starting" : "reading new messages", error);
    timer_set_in(&head->timer, head->retry_us);
    head->retry_us = CLAMP(2 * head->retry_us, RETRY_MIN_US, RETRY_MAX_US);
}

static void done(Job *job, const GError *error)
{
    Head *head = (Head *)job;
    head->running = false;
    if (error != NULL) {
        failed(head, error);
    } else {
        if (!head->work.refresh)
            head->retry_us = 0;
        publish(head);
        timer_set_in(&head->timer, poll_delay(head));
    }
    g_clear_pointer(&head->work.to_register, config_unref);
    g_clear_pointer(&head->work.entries, log_batch_free);
}

static bool has_shard_at_head(const Source *source)
{
    for (guint i = 0; i < source->shards->len; i++) {
        const Shard *shard = source->shards->pdata[i];
        if (shard->cursor.seq == source->head_seq && shard_is_active(shard))
            return true;
    }
    return false;
}

static void poll_head(void *data)
{
    Head *head = data;
    Source *source = head->source;
    HeadJob *work = &head->work;
    if (head->running || source->leaving)
        return;
    work->to_register = head->wants_register ? config_ref(source->context->config) : NULL;
    work->revive = head->wants_revive;
    work->refresh = head->wants_refresh || head->wants_register || !lease_equal(&work->lease, &source->sequencer_lease);
    work->lease = source->sequencer_lease;
    work->max_rows = batch_share(MOVE_MAX_ROWS, source->context->config);
    work->wants_entries = has_shard_at_head(source);
    head->log_era = log_cache_era(source->log);
    head->wants_refresh = head->wants_register = head->wants_revive = false;
    head->running = true;
    source_submit(source, LANE_SEQUENCER, &work->job);
}

Head *head_new(Source *source)
{
    Head *head = g_new0(Head, 1);
    head->work.job = (Job){run, done};
    head->source = source;
    head->timer = context_timer(source->context, poll_head, head);
    return head;
}

void head_free(Head *head)
{
    timer_cancel(&head->timer);
    g_clear_pointer(&head->work.sequencer, sequencer_free);
    g_clear_pointer(&head->work.catalog, catalog_unref);
    g_free(head);
}

void head_refresh(Head *head)
{
    head->wants_refresh = true;
    if (!head->running)
        timer_set_in(&head->timer, 0);
}

void head_register(Head *head)
{
    head->wants_register = head->wants_revive = true;
    head_refresh(head);
}
