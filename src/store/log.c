#include "store/log.h"

#include <inttypes.h>

#include "core/error.h"
#include "store/columns.h"

#define SMALL_BYTES (16 * KIB)

/* In this order: entries move from the first to the second, so one that moves in between is still found. */
enum {
    IN_LOG,
    IN_ARCHIVE,
    PLACES
};

#define ANCHOR_FROM(table) "SELECT id, logged_at FROM " table " WHERE seq = $1"
#define RANGE_FROM(table) "SELECT " MESSAGE_SELECT("size <= $3 $4") " FROM " table " WHERE seq BETWEEN $1 AND $2"

static const DbQuery ANCHOR[PLACES] = {{ANCHOR_FROM("outbox_log"), .recurs = true}, {ANCHOR_FROM("outbox_archive")}};
static const DbQuery ANCHORS = {"SELECT seq, id, logged_at FROM outbox_log WHERE seq $1"};
static const DbQuery RANGE[PLACES] = {{RANGE_FROM("outbox_log"), .recurs = true, .only_reads = true},
                                      {RANGE_FROM("outbox_archive")}};

LogAnchor log_anchor_of(const Message *message)
{
    return (LogAnchor){message->seq, message->origin.row_id, message->logged_at_us};
}

bool log_anchor_equal(LogAnchor a, LogAnchor b)
{
    return a.seq == b.seq && a.row_id == b.row_id && a.logged_at_us == b.logged_at_us;
}

bool log_anchor_read(Db *db, int64_t seq, LogAnchor *anchor, GError **error)
{
    *anchor = (LogAnchor){.seq = seq};
    for (size_t place = 0; place < PLACES && seq > 0 && anchor->logged_at_us == 0; place++) {
        g_autoptr(DbRows) rows = db_run(db, &ANCHOR[place], DB_ARGS(db_int(seq)), error);
        if (rows == NULL)
            return false;
        if (db_rows_count(rows) > 0)
            *anchor = (LogAnchor){seq, db_rows_int(rows, 0, 0), db_rows_int(rows, 0, 1)};
    }
    return true;
}

GArray *log_anchors_read(Db *db, const GArray *seqs, GError **error)
{
    g_autofree char *these = numbers_condition(seqs);
    g_autoptr(DbRows) rows = db_run(db, &ANCHORS, DB_ARGS(db_sql(these)), error);
    if (rows == NULL)
        return NULL;
    GArray *anchors = g_array_new(false, false, sizeof(LogAnchor));
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        LogAnchor anchor = {db_rows_int(rows, row, 0), db_rows_int(rows, row, 1), db_rows_int(rows, row, 2)};
        g_array_append_val(anchors, anchor);
    }
    return anchors;
}

typedef struct {
    const DbRows *rows; /* NULL if the entry was not found */
    size_t row;
} Slot;

/* Slot 0 is the entry at after_seq. */
typedef struct {
    DbRows *results[PLACES];
    Slot *slots;
} Range;

static void range_clear(Range *range)
{
    for (size_t place = 0; place < PLACES; place++)
        g_clear_pointer(&range->results[place], db_rows_free);
    g_clear_pointer(&range->slots, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Range, range_clear)

static bool range_read(Range *range, Db *db, int64_t after_seq, size_t count, size_t largest_content, GError **error)
{
    range_clear(range);
    range->slots = g_new0(Slot, count + 1);
    /* The entry at after_seq is only named, but its content is worth a second test on every row only if it is large. */
    const char *not_first = largest_content > SMALL_BYTES ? "AND seq > $1" : "";
    const DbArg *args = DB_ARGS(db_int(after_seq), db_int(after_seq + (int64_t)count), db_int((int64_t)largest_content),
                                db_sql(not_first));
    for (size_t place = 0; place < PLACES && range->slots[after_seq == 0].rows == NULL; place++) {
        DbRows *rows = range->results[place] = db_run(db, &RANGE[place], args, error);
        if (rows == NULL)
            return false;
        for (size_t row = 0; row < db_rows_count(rows); row++)
            range->slots[db_rows_int(rows, row, COLUMN_SEQ) - after_seq] = (Slot){rows, row};
    }
    if (range->slots[1].rows == NULL)
        return outbox_fail(error, OUTBOX_ERROR_STALE, "the log has no entry %" PRId64, after_seq + 1);
    return true;
}

static int64_t slot_int(Slot slot, size_t column)
{
    return slot.rows != NULL ? db_rows_int(slot.rows, slot.row, column) : 0;
}

/* How many entries follow each other and fit; `largest` is the largest content that they need. */
static size_t range_fit(const Range *range, size_t count, size_t max_bytes, size_t *largest)
{
    size_t fitted = 0;
    *largest = 0;
    for (size_t bytes = 0; fitted < count && bytes < max_bytes && range->slots[fitted + 1].rows != NULL; fitted++) {
        size_t size = (size_t)slot_int(range->slots[fitted + 1], COLUMN_SIZE);
        bytes += size;
        if (size <= MESSAGE_MAX_BYTES)
            *largest = MAX(*largest, size);
    }
    return fitted;
}

static guint *group_by_topic(const GPtrArray *messages)
{
    guint *firsts = g_new(guint, messages->len);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < messages->len; i++) {
        const char *topic = ((const Message *)messages->pdata[i])->topic;
        const guint *first = g_hash_table_lookup(seen, topic);
        firsts[i] = first != NULL ? *first : i;
        if (first == NULL)
            g_hash_table_insert(seen, (char *)topic, &firsts[i]);
    }
    return firsts;
}

LogBatch *log_read(Db *db, int64_t installation, int64_t after_seq, int64_t last_seq, size_t max_bytes, GError **error)
{
    /* Small rows come whole at once. Of larger ones only the size comes, and a second read takes as many as fit. */
    g_auto(Range) range = {0};
    size_t count = (size_t)(last_seq - after_seq);
    size_t allowed = 0;
    size_t needed = MAX(max_bytes / count, 1);
    while (needed > allowed) {
        allowed = needed;
        if (!range_read(&range, db, after_seq, count, allowed, error))
            return NULL;
        count = range_fit(&range, count, max_bytes, &needed);
    }

    LogBatch *batch = g_new0(LogBatch, 1);
    batch->before =
        (LogAnchor){after_seq, slot_int(range.slots[0], COLUMN_ID), slot_int(range.slots[0], COLUMN_LOGGED_AT)};
    batch->messages = g_ptr_array_new_full((guint)count, (GDestroyNotify)message_unref);
    for (size_t i = 1; i <= count; i++) {
        Message *message = columns_message(range.slots[i].rows, range.slots[i].row, installation);
        batch->memory_bytes += message->memory_bytes;
        g_ptr_array_add(batch->messages, message);
    }
    batch->first_of_topic = group_by_topic(batch->messages);
    return batch;
}

void log_batch_free(LogBatch *batch)
{
    g_ptr_array_unref(batch->messages);
    g_free(batch->first_of_topic);
    g_free(batch);
}

/* A binary search: seq is dense, logged_at never falls, and only the oldest entries are ever deleted. */
bool log_position_at(Db *db, int64_t time_us, int64_t head, int64_t *position, GError **error)
{
    *position = 0;
    for (int64_t high = head; *position < high;) {
        LogAnchor middle;
        if (!log_anchor_read(db, high - (high - *position) / 2, &middle, error))
            return false;
        if (middle.logged_at_us == 0 || middle.logged_at_us < time_us)
            *position = middle.seq;
        else
            high = middle.seq - 1;
    }
    return true;
}
