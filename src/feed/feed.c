#include "feed/feed.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/error.h"
#include "service/latch.h"
#include "store/enqueue.h"

#define BATCH_BYTES (2 * MIB)
#define STATEMENT_BYTES MIB /* so that only a record's own size can exceed what a server takes at once */
#define CHUNK_BYTES (64 * KIB)
#define DATABASE_TIMEOUT_US (10 * SECOND)
#define FIRST_PAUSE_US (50 * MILLISECOND)
#define LONGEST_PAUSE_US (2 * SECOND)
#define LAST_EFFORT_US (3 * SECOND)
#define COMPLAINT_GAP_US (30 * SECOND)
#define PROBATION_US (10 * SECOND) /* a feed that has reconnected may only be about to fail on the same record */

struct Feed {
    const FeedType *type;
    const FeedConfig *config;
    Troubles *troubles;
    void *state;
    Db *db;
    GThread *thread;
    int stop_fd;
    _Atomic bool stopping;
    Latch ended;
    int64_t stopped_at_us;
    _Atomic bool consuming;
    _Atomic int64_t records, broker_failures, database_failures;

    /* The feed's thread only. */
    GArray *batch; /* Record */
    GStringChunk *content;
    size_t bytes;
    int64_t database_pause_us; /* 0 unless the last commit failed */
    int64_t broker_pause_us;
    int64_t database_complaint_due_us;
    int64_t broker_complaint_due_us;
};

bool feed_is_stopping(const Feed *feed)
{
    return feed->stopping;
}

int feed_stop_fd(const Feed *feed)
{
    return feed->stop_fd;
}

void feed_note_contact(Feed *feed, bool consuming)
{
    feed->consuming = consuming;
    troubles_end(feed->troubles, feed->config->name, PROBATION_US);
}

void feed_note_pause(Feed *feed)
{
    feed->consuming = false;
}

static void note_failure(Feed *feed, _Atomic int64_t *count)
{
    feed->consuming = false;
    ++*count;
    troubles_note(feed->troubles, feed->config->name);
}

bool feed_is_consuming(const Feed *feed)
{
    return feed->consuming;
}

FeedFigures feed_figures(const Feed *feed)
{
    return (FeedFigures){g_strdup(feed->config->name), feed->consuming, feed->records, feed->broker_failures,
                         feed->database_failures};
}

static void back_off(const Feed *feed, int64_t *pause_us)
{
    *pause_us = CLAMP(2 * *pause_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);
    poll(&(struct pollfd){feed->stop_fd, POLLIN}, 1, (int)(*pause_us / MILLISECOND));
}

static bool complaint_is_due(int64_t *due_us)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us < *due_us)
        return false;
    *due_us = now_us + COMPLAINT_GAP_US;
    return true;
}

void feed_complain(Feed *feed, const char *format, ...)
{
    note_failure(feed, &feed->broker_failures);
    if (!complaint_is_due(&feed->broker_complaint_due_us))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_warning("feed %s: %s", feed->config->name, text);
}

void feed_announce(Feed *feed, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_message("feed %s: %s", feed->config->name, text);
    feed->broker_complaint_due_us = 0;
}

bool feed_add(Feed *feed, const Record *record)
{
    Record copy = record_copy(record, feed->content);
    g_array_append_val(feed->batch, copy);
    feed->bytes += record_bytes(record);
    return feed->batch->len < FEED_BATCH_RECORDS && feed->bytes < BATCH_BYTES;
}

static void discard(Feed *feed)
{
    for (guint i = 0; i < feed->batch->len; i++)
        g_free((void *)g_array_index(feed->batch, Record, i).headers);
    g_array_set_size(feed->batch, 0);
    g_string_chunk_clear(feed->content);
    feed->bytes = 0;
}

static bool insert_batch(Db *db, void *data, GError **error)
{
    const GArray *batch = ((Feed *)data)->batch;
    g_autoptr(GStringChunk) chunk = g_string_chunk_new(CHUNK_BYTES);
    for (guint next = 0; next < batch->len; g_string_chunk_clear(chunk)) {
        MessageRow rows[ENQUEUE_MAX_ROWS];
        size_t count = 0;
        for (size_t bytes = 0; next < batch->len && count < ENQUEUE_MAX_ROWS; next++) {
            const Record *record = &g_array_index(batch, Record, next);
            if ((bytes += record_bytes(record)) > STATEMENT_BYTES && count > 0)
                break;
            rows[count++] = record_to_row(record, !db_stores_any_text(db), chunk);
        }
        if (!enqueue_rows(db, rows, count, error))
            return false;
    }
    return true;
}

/* A server that is sent more than it takes may just hang up, so its error need not name the cause. */
static void complain_of_database(const Feed *feed, const GError *error)
{
    g_warning("feed %s: cannot write to database %s: %s", feed->config->name, feed->config->into, error->message);
    for (guint i = 0; db_traits(feed->db)->dialect == DB_MYSQL && i < feed->batch->len; i++) {
        const Record *record = &g_array_index(feed->batch, Record, i);
        if (record_bytes(record) > STATEMENT_BYTES)
            g_warning("feed %s: a record of %zu bytes from %s waits; the server's max_allowed_packet must exceed that",
                      feed->config->name, record_bytes(record), record->source);
    }
}

bool feed_commit(Feed *feed)
{
    if (feed->batch->len == 0)
        return true;
    g_autoptr(GError) error = NULL;
    if (!db_transact(feed->db, insert_batch, feed, &error)) {
        note_failure(feed, &feed->database_failures);
        if (!feed->stopping && complaint_is_due(&feed->database_complaint_due_us))
            complain_of_database(feed, error);
        back_off(feed, &feed->database_pause_us);
        return false;
    }
    if (feed->database_pause_us > 0)
        g_message("feed %s: writing again", feed->config->name);
    feed->database_pause_us = feed->database_complaint_due_us = feed->broker_pause_us = 0;
    feed->consuming = true;
    troubles_end(feed->troubles, feed->config->name, 0);
    feed->records += feed->batch->len;
    discard(feed);
    return true;
}

static void *run(void *data)
{
    Feed *feed = data;
    while (!feed->stopping) {
        feed->type->run(feed->state, feed);
        feed->consuming = false;
        discard(feed);
        back_off(feed, &feed->broker_pause_us);
    }
    latch_release(&feed->ended);
    return NULL;
}

Feed *feed_new(const FeedType *type, const Config *whole_config, const FeedConfig *config, Troubles *troubles,
               GError **error)
{
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){.type = type,
                   .config = config,
                   .troubles = troubles,
                   .stop_fd = eventfd(0, EFD_CLOEXEC),
                   .batch = g_array_new(false, false, sizeof(Record)),
                   .content = g_string_chunk_new(CHUNK_BYTES)};
    if (feed->stop_fd < 0)
        outbox_fail(error, OUTBOX_ERROR_FAILED, "%s", g_strerror(errno));
    else if ((feed->db = db_new(config_database(whole_config, config->into)->url, DB_OPEN_EXISTING, error)) != NULL)
        feed->state = type->open(config, error);
    if (feed->state == NULL) {
        g_prefix_error(error, "feed \"%s\": ", config->name);
        feed_free(feed);
        return NULL;
    }
    db_set_growing_timeout(feed->db, DATABASE_TIMEOUT_US);
    return feed;
}

void feed_start(Feed *feed)
{
    latch_hold(&feed->ended);
    feed->thread = g_thread_new("feed", run, feed);
}

void feed_stop(Feed *feed)
{
    feed->stopped_at_us = g_get_monotonic_time();
    feed->stopping = true;
    eventfd_write(feed->stop_fd, 1);
}

void feed_free(Feed *feed)
{
    if (feed->thread != NULL) {
        if (!latch_await(&feed->ended, feed->stopped_at_us + LAST_EFFORT_US))
            db_interrupt(feed->db);
        g_thread_join(feed->thread);
    }
    g_clear_pointer(&feed->state, feed->type->close);
    g_clear_pointer(&feed->db, db_free);
    close(feed->stop_fd);
    latch_clear(&feed->ended);
    g_array_unref(feed->batch);
    g_string_chunk_free(feed->content);
    g_free(feed);
}
