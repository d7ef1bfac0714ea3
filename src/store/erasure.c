#include "store/erasure.h"

#include "store/numbers.h"
#include "store/removal.h"
#include "store/routes.h"
#include "store/shards.h"

#define PAGE_ROWS 50000 /* each page reads all of the key's index entries */
#define INTAKE_BATCH_ROWS 200
#define BATCH_ROWS 500
#define NO_HASH (-1)

enum {
    FOUND_NUMBER,
    FOUND_SIZE,
    FOUND_TOPIC,
    FOUND_EXCEPTIONS,
};

#define HAS_CONTENT                                                                    \
    "(payload IS NOT NULL OR payload_bytes IS NOT NULL OR idempotency_key IS NOT NULL" \
    " OR COALESCE(headers, '') <> '" MESSAGE_ERASED "')"
#define PAGE " ORDER BY 1 LIMIT " G_STRINGIFY(PAGE_ROWS)

#define FIND_FRESH(length)                                                                                         \
    "SELECT id + 0, COALESCE(" length "(payload), 0) + COALESCE(" length "(payload_bytes), 0) FROM outbox_message" \
    " WHERE {key_is_$1} AND id > $2 AND " HAS_CONTENT PAGE
static const DbQuery FIND_IN_INTAKE = {FIND_FRESH("octet_length"), .sqlite = FIND_FRESH("length"), .may_scan = true};

/* Adding 0 keeps the planner on the key's index. */
#define FOUND_IN(table, size, exception, condition)                                                                 \
    "SELECT seq + 0 AS seq, " size " AS size, substr(topic, 1, 256) AS topic, " exception " AS pending FROM " table \
    " WHERE {key_is_$1} AND seq + 0 > $2" condition
// clang-format off
static const DbQuery FIND = {
    "SELECT seq, SUM(size), MAX(topic), SUM(pending) FROM ("
    FOUND_IN("outbox_log", "size", "0", " AND " HAS_CONTENT) " UNION ALL "
    FOUND_IN("outbox_archive", "size", "0", " AND " HAS_CONTENT) " UNION ALL "
    FOUND_IN("outbox_retry", "size", "1", "") " UNION ALL "
    FOUND_IN("outbox_dead", "size", "1", "") " UNION ALL "
    FOUND_IN("outbox_history", "0", "0", " AND (last_error IS NOT NULL OR trail IS NOT NULL)")
    ") found GROUP BY seq" PAGE};
// clang-format on

#define BLANK " SET headers = '" MESSAGE_ERASED "', idempotency_key = NULL, payload = NULL, payload_bytes = NULL"
/* One at a time: MySQL reads beyond a list of ids, and would wait there for a producer's open row. */
static const DbQuery BLANK_IN_INTAKE = {"UPDATE outbox_message" BLANK " WHERE id = $1"};
#define BLANK_ENTRIES(kept) "UPDATE $1" BLANK ", size = " kept " + length('" MESSAGE_ERASED "') WHERE seq $2"
static const DbQuery BLANK_IN_LOG = {BLANK_ENTRIES("octet_length(topic) + octet_length(msg_key)"),
                                     .sqlite =
                                         BLANK_ENTRIES("length(CAST(topic AS BLOB)) + length(CAST(msg_key AS BLOB))")};
/* An error may quote what was sent. */
static const DbQuery BLANK_ERRORS = {
    "UPDATE outbox_history SET last_error = NULL, trail = NULL WHERE route_id = $1 AND seq $2"};

/*
 * Only its shard's position shows that a message was delivered at the first attempt. A rewind takes that back and
 * cannot deliver it again, so it gets a row. When it ended is not known.
 */
static const DbQuery RECORD_DELIVERED = {
    "INSERT INTO outbox_history (route_id, seq, id, created_at, ended_at, discarded, retry_count, attempts, topic,"
    " msg_key) SELECT $1, seq, id, created_at, $5, 0, 0, 1, topic, msg_key FROM $2 m WHERE seq $3 AND seq <= $4"
    " AND (SELECT COUNT(*) FROM outbox_topic t {join} outbox_filter f ON f.filter_id = t.filter_id"
    " WHERE t.topic = m.topic AND f.route_id = $1 AND m.seq > f.after_seq AND m.seq <= f.last_seq) > 0"
    " AND (SELECT COUNT(*) FROM outbox_history h WHERE h.route_id = $1 AND h.seq = m.seq) = 0"};

static const char *const ENTRY_TABLES[] = {"outbox_log", "outbox_archive"};

static const DbQuery TOMBSTONES = {
    "SELECT seq FROM outbox_log WHERE seq > $1 AND seq <= $2 AND headers = '" MESSAGE_ERASED "' ORDER BY seq"};

typedef struct {
    const DbRows *rows;
    size_t first;
    GArray *numbers;
    int64_t key_hash;
    int64_t erased;
    int64_t discarded;
} Batch;

static bool erase_in_intake(Db *db, void *data, GError **error)
{
    Batch *batch = data;
    batch->erased = 0;
    if (!shards_lock(db, ROUTE_NONE, NULL, error))
        return false;
    for (guint i = 0; i < batch->numbers->len; i++) {
        int64_t found = db_change(db, &BLANK_IN_INTAKE, DB_ARGS(db_int(numbers_at(batch->numbers, i))), error);
        if (found < 0)
            return false;
        batch->erased += found;
    }
    return true;
}

static bool is_yet_to_read(const Batch *batch, const StoredRoute *route, int64_t position)
{
    for (guint i = 0; i < batch->numbers->len; i++) {
        int64_t seq = numbers_at(batch->numbers, i);
        if (seq > position && stored_route_takes(route, seq, db_rows_text(batch->rows, batch->first + i, FOUND_TOPIC)))
            return true;
    }
    return false;
}

/* Once the retries and dead letters among them have moved to outbox_history. */
static bool record_delivered(Db *db, const Batch *batch, const StoredRoute *route, const char *these, int64_t lowest,
                             GError **error)
{
    LeaseRow shard = {.position = lowest};
    if (batch->key_hash != NO_HASH && !lease_read(db, route->id, batch->key_hash % route->shards, &shard, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRY_TABLES); i++) {
        const DbArg *args =
            DB_ARGS(db_int(route->id), db_sql(ENTRY_TABLES[i]), db_sql(these), db_int(shard.position), db_int(NEVER));
        if (db_change(db, &RECORD_DELIVERED, args, error) < 0)
            return false;
    }
    return true;
}

/* route is NULL for the letters that have none. */
static bool erase_on_route(Db *db, Batch *batch, const StoredRoute *route, const char *these, GError **error)
{
    int64_t id = route != NULL ? route->id : ROUTE_NONE;
    bool live = route != NULL && !route->dropped;
    Shards shards = {0};
    if (live && !shards_lock(db, id, &shards, error))
        return false;
    int64_t pending = removal_discard_pending(db, id, batch->numbers, error);
    int64_t dead = pending < 0 ? -1 : removal_discard_dead(db, id, batch->numbers, NEVER, error);
    if (dead < 0 || db_change(db, &BLANK_ERRORS, DB_ARGS(db_int(id), db_sql(these)), error) < 0)
        return false;
    batch->discarded += pending + dead;
    if (!live)
        return true;
    bool may_be_in_memory = pending > 0 || is_yet_to_read(batch, route, shards.lowest_position);
    return record_delivered(db, batch, route, these, shards.lowest_position, error) &&
           (!may_be_in_memory || shards_fence(db, id, NEVER, error));
}

static bool erase_sequenced(Db *db, void *data, GError **error)
{
    Batch *batch = data;
    batch->discarded = 0;
    LeaseRow archiver;
    int64_t head = 0;
    g_autoptr(Catalog) catalog =
        lease_lock(db, LEASE_ARCHIVER, 0, &archiver, error) ? routes_lock(db, &head, error) : NULL;
    g_autofree char *these = numbers_condition(batch->numbers);
    if (catalog == NULL || !erase_on_route(db, batch, NULL, these, error))
        return false;
    for (guint i = 0; i < catalog->routes->len; i++) {
        if (!erase_on_route(db, batch, catalog->routes->pdata[i], these, error))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRY_TABLES); i++) {
        if (db_change(db, &BLANK_IN_LOG, DB_ARGS(db_sql(ENTRY_TABLES[i]), db_sql(these)), error) < 0)
            return false;
    }
    return true;
}

static bool read_page(Erasure *erasure, Db *db, GError **error)
{
    int64_t after = erasure->rows != NULL ? erasure->after : INT64_MIN;
    erasure_clear(erasure);
    erasure->next_row = 0;
    erasure->rows = db_run(db, erasure->intake_done ? &FIND : &FIND_IN_INTAKE,
                           DB_ARGS(db_text(erasure->key), db_int(after)), error);
    return erasure->rows != NULL;
}

/* A relay may read only the start of a key that is too long, so its shard is not known. */
static int64_t key_hash_of(const Erasure *erasure)
{
    MessageRow row = {.key = db_text(erasure->key).bytes};
    g_autoptr(Message) message = message_new(erasure->installation, &row);
    return row.key.length <= MESSAGE_MAX_KEY_BYTES ? message->key_hash : NO_HASH;
}

bool erasure_step(Erasure *erasure, Db *db, GError **error)
{
    if ((erasure->rows == NULL || erasure->next_row == PAGE_ROWS) && !read_page(erasure, db, error))
        return false;
    size_t count = removal_fit(erasure->rows, erasure->next_row, erasure->intake_done ? BATCH_ROWS : INTAKE_BATCH_ROWS,
                               FOUND_SIZE);
    if (count == 0) {
        erasure_clear(erasure);
        erasure->done = erasure->intake_done;
        erasure->intake_done = true;
        return true;
    }
    g_autoptr(GArray) numbers = numbers_new();
    Batch batch = {erasure->rows, erasure->next_row, numbers, key_hash_of(erasure), .erased = (int64_t)count};
    for (; count > 0; count--, erasure->next_row++) {
        erasure->after = db_rows_int(erasure->rows, erasure->next_row, FOUND_NUMBER);
        numbers_add(numbers, erasure->after);
        batch.discarded += erasure->intake_done ? db_rows_int(erasure->rows, erasure->next_row, FOUND_EXCEPTIONS) : 0;
    }
    if (!erasure->dry_run && !db_transact(db, erasure->intake_done ? erase_sequenced : erase_in_intake, &batch, error))
        return false;
    erasure->erased += batch.erased;
    erasure->discarded += batch.discarded;
    return true;
}

GArray *erasure_tombstones(Db *db, int64_t after_seq, int64_t last_seq, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &TOMBSTONES, DB_ARGS(db_int(after_seq), db_int(last_seq)), error);
    return rows != NULL ? numbers_of_column(rows, 0) : NULL;
}

void erasure_clear(Erasure *erasure)
{
    g_clear_pointer(&erasure->rows, db_rows_free);
}
