#include "relay/sequencer.h"

#include "core/topic.h"
#include "relay/batch_size.h"
#include "relay/scan.h"
#include "store/blocks.h"
#include "store/changes.h"
#include "store/columns.h"
#include "store/erasure.h"
#include "store/intake.h"
#include "store/topics.h"

#define BATCH_MAX_BYTES (4 * MIB)
/* Up to this, the move also reads the batch. A larger one is better read beside the next move. */
#define HANDED_OVER_MAX_ROWS 500
/* The answer must fit in a Unix socket's buffer, or the server waits for a frozen holder with the lease locked. */
#define HANDED_OVER_MAX_BYTES (96 * KIB)
#define KNOWN_TOPICS_MAX 20000

static const char NO_ROUTE[] = "no route: no route's topics match";

struct Sequencer {
    Lease lease;
    int64_t installation;
    Catalog *catalog;
    Scan *scan;
    size_t batch_rows;
    size_t max_rows;
    int64_t logged_at_us; /* of the head; 0 until it is read */
    bool has_moved;
    int64_t head_id;          /* once it has moved */
    GHashTable *known_topics; /* each is in outbox_topic; the value tells whether a route takes it */
};

typedef struct {
    Sequencer *sequencer;
    int64_t head;
    GArray *ids;
    GPtrArray *new_topics;
    GArray *unrouted; /* Change */
    size_t largest_bytes;
    LogBatch **entries; /* NULL unless it is to be read */
} Batch;

Sequencer *sequencer_new(const Lease *lease, int64_t installation, Catalog *catalog, size_t max_rows)
{
    Sequencer *sequencer = g_new(Sequencer, 1);
    *sequencer = (Sequencer){
        .lease = *lease,
        .installation = installation,
        .catalog = catalog_ref(catalog),
        .scan = scan_new(),
        .batch_rows = BATCH_FIRST_ROWS,
        .max_rows = max_rows,
        .known_topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return sequencer;
}

void sequencer_free(Sequencer *sequencer)
{
    catalog_unref(sequencer->catalog);
    scan_free(sequencer->scan);
    g_hash_table_unref(sequencer->known_topics);
    g_free(sequencer);
}

/* NULL if a route takes it. */
static const char *why_unrouted(Batch *batch, Bytes topic)
{
    if (!topic_is_valid(topic.data, topic.length))
        return MESSAGE_BAD_TOPIC;
    Sequencer *sequencer = batch->sequencer;
    void *taken = NULL;
    if (!g_hash_table_lookup_extended(sequencer->known_topics, topic.data, NULL, &taken)) {
        char *copy = g_strdup(topic.data);
        taken = GINT_TO_POINTER(catalog_takes(sequencer->catalog, copy));
        g_hash_table_insert(sequencer->known_topics, copy, taken);
        g_ptr_array_add(batch->new_topics, copy);
    }
    return taken != NULL ? NULL : NO_ROUTE;
}

static void fill_batch(Batch *batch, const DbRows *rows)
{
    size_t bytes = 0;
    for (size_t row = 0; row < db_rows_count(rows) && bytes < BATCH_MAX_BYTES; row++) {
        numbers_add(batch->ids, db_rows_int(rows, row, PEEK_ID));
        size_t size = (size_t)db_rows_int(rows, row, PEEK_SIZE);
        bytes += size;
        batch->largest_bytes = MAX(batch->largest_bytes, size);
        const char *reason = why_unrouted(batch, db_rows_bytes(rows, row, PEEK_TOPIC));
        if (reason != NULL) {
            int64_t seq = batch->head + batch->ids->len;
            Change death = {.seq = seq, .key_hash = seq, .fate = FATE_DEAD, .attempts.last_error = g_strdup(reason)};
            g_array_append_val(batch->unrouted, death);
        }
    }
}

/* An erased message is discarded, not dead. Only the moved rows can tell: erase may have run since the peek. */
static bool write_unrouted(Db *db, const Batch *batch, GError **error)
{
    if (batch->unrouted->len == 0)
        return true;
    g_autoptr(GArray) erased = erasure_tombstones(db, batch->head, batch->head + batch->ids->len, error);
    for (guint i = 0; erased != NULL && i < batch->unrouted->len; i++) {
        Change *change = &g_array_index(batch->unrouted, Change, i);
        if (numbers_contain(erased, change->seq)) {
            change->fate = FATE_DISCARDED;
            attempts_clear(&change->attempts);
        }
    }
    return erased != NULL && changes_write(db, ROUTE_NONE, batch->unrouted, error);
}

/* Where text is converted, reading may fail on a row, and that must not undo its move. */
static bool read_entries(Db *db, const Batch *batch, GError **error)
{
    size_t count = batch->ids->len;
    if (batch->entries == NULL || count > HANDED_OVER_MAX_ROWS ||
        count * batch->largest_bytes > HANDED_OVER_MAX_BYTES || !db_stores_any_text(db))
        return true;
    g_clear_pointer(batch->entries, log_batch_free);
    db_commit_with_next(db);
    *batch->entries = log_read(db, batch->sequencer->installation, batch->head, batch->head + (int64_t)count,
                               HANDED_OVER_MAX_BYTES, error);
    return *batch->entries != NULL;
}

static bool move_batch(Db *db, void *data, GError **error)
{
    const Batch *batch = data;
    const Sequencer *sequencer = batch->sequencer;
    LeaseRow expected = {sequencer->lease, .position = batch->head, .version = sequencer->catalog->version};
    return lease_advance(db, &expected, batch->head + batch->ids->len, error) &&
           intake_move(db, batch->ids, batch->head, sequencer->logged_at_us, error) &&
           blocks_note(db, batch->ids, batch->head, sequencer->has_moved ? &sequencer->head_id : NULL, error) &&
           topics_add(db, sequencer->catalog, batch->new_topics, error) && write_unrouted(db, batch, error) &&
           read_entries(db, batch, error);
}

static bool stamp_batch(Sequencer *sequencer, Db *db, int64_t head, int64_t now_us, GError **error)
{
    LogAnchor last = {.logged_at_us = sequencer->logged_at_us};
    if (last.logged_at_us == 0 && !log_anchor_read(db, head, &last, error))
        return false;
    sequencer->logged_at_us = MAX(last.logged_at_us, now_us);
    return true;
}

bool sequencer_step(Sequencer *sequencer, Db *db, int64_t *head, bool *more, LogBatch **entries, GError **error)
{
    *more = false;
    g_autoptr(DbRows) rows = scan_peek(sequencer->scan, db, sequencer->batch_rows, error);
    if (rows == NULL)
        return false;
    size_t offered = db_rows_count(rows);
    if (offered == 0)
        return true;

    if (g_hash_table_size(sequencer->known_topics) > KNOWN_TOPICS_MAX)
        g_hash_table_remove_all(sequencer->known_topics);
    g_autoptr(GArray) ids = numbers_new();
    g_autoptr(GPtrArray) new_topics = g_ptr_array_new();
    g_autoptr(GArray) unrouted = changes_new();
    Batch batch = {sequencer, *head, ids, new_topics, unrouted, .entries = entries};
    fill_batch(&batch, rows);
    if (!stamp_batch(sequencer, db, *head, db_rows_int(rows, 0, PEEK_NOW), error) ||
        !db_transact(db, move_batch, &batch, error))
        return false;

    *head += ids->len;
    sequencer->has_moved = true;
    sequencer->head_id = numbers_at(ids, ids->len - 1);
    *more = ids->len < offered || offered == sequencer->batch_rows;
    scan_moved(sequencer->scan, ids);
    sequencer->batch_rows = batch_rows_next(sequencer->batch_rows, offered, ids->len, sequencer->max_rows);
    return true;
}
