#include "store/due.h"

#include "store/columns.h"
#include "store/queues.h"

/* With more keys than this due at once, their first rows alone keep the senders busy. */
#define FOLLOW_MAX_KEYS 128

static const DbQuery EARLIEST = {"SELECT seq, key_hash, holds, size, due_at FROM outbox_retry"
                                 " WHERE route_id = $1 AND due_at IS NOT NULL $2 ORDER BY due_at, seq LIMIT $5"};
static const DbQuery CONTENT = {
    "SELECT " MESSAGE_SELECT("size <= $3") ", holds, retry_count, attempts, last_error, trail, replayed_at"
                                           " FROM outbox_retry WHERE route_id = $1 AND seq $2 ORDER BY seq"};
static const DbQuery ANYWHERE = {
    "SELECT CASE WHEN EXISTS (SELECT 1 FROM outbox_message)"
    " OR EXISTS (SELECT 1 FROM outbox_lease l WHERE route_id $1"
    " AND (position_seq < (SELECT position_seq FROM outbox_lease WHERE route_id = -1)"
    " OR (SELECT MIN(due_at) FROM outbox_retry r WHERE r.route_id = l.route_id AND due_at IS NOT NULL) <= {now}))"
    " THEN 1 ELSE 0 END"};

typedef struct {
    const DueRequest *request;
    GArray *seqs;
    GArray *keys;
    size_t bytes;
} Choice;

static void choose(Choice *choice, int64_t seq, int64_t size)
{
    numbers_add(choice->seqs, seq);
    choice->bytes += MIN((size_t)size, MESSAGE_MAX_BYTES);
}

static bool choose_due(Db *db, Choice *choice, int64_t *next_due_us, GError **error)
{
    const DueRequest *request = choice->request;
    g_autoptr(DbRows) rows =
        db_run(db, &EARLIEST,
               DB_ARGS(db_int(request->lease.route_id), db_sql(request->shards > 1 ? "AND key_hash % $4 = $3" : ""),
                       db_int(request->lease.shard), db_int(request->shards),
                       db_int((int64_t)(request->loaded->len + request->max_rows + 1))),
               error);
    if (rows == NULL)
        return false;
    *next_due_us = NEVER;
    g_autoptr(GHashTable) keys = key_set_new();
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        int64_t seq = db_rows_int(rows, row, 0);
        int64_t key_hash = db_rows_int(rows, row, 1);
        int64_t due_at_us = db_rows_int(rows, row, 4);
        if (numbers_contain(request->loaded, seq))
            continue;
        if (due_at_us > request->now_us || choice->seqs->len == request->max_rows ||
            choice->bytes >= request->max_bytes) {
            *next_due_us = due_at_us;
            break;
        }
        choose(choice, seq, db_rows_int(rows, row, 3));
        if (db_rows_int(rows, row, 2) != 0 && !key_set_contains(keys, key_hash)) {
            key_set_add(keys, key_hash);
            numbers_add(choice->keys, key_hash);
        }
    }
    numbers_sort(choice->seqs);
    return true;
}

/* Only an unbroken run of waiting rows, behind a first row that was just chosen, may follow without being due. */
static bool choose_followers(Db *db, Choice *choice, GError **error)
{
    const DueRequest *request = choice->request;
    if (choice->keys->len == 0 || choice->keys->len > FOLLOW_MAX_KEYS)
        return true;
    g_autoptr(DbRows) rows =
        queues_read(db, request->lease.route_id, choice->keys, request->max_rows / choice->keys->len + 1, error);
    if (rows == NULL)
        return false;
    g_autoptr(GArray) due = g_array_copy(choice->seqs);
    bool unbroken = false;
    for (size_t row = 0; row < db_rows_count(rows) && choice->bytes < request->max_bytes; row++) {
        int64_t seq = db_rows_int(rows, row, QUEUE_SEQ);
        int64_t first_dead = db_rows_int(rows, row, QUEUE_FIRST_DEAD_SEQ);
        if (row == 0 || db_rows_int(rows, row, QUEUE_KEY_HASH) != db_rows_int(rows, row - 1, QUEUE_KEY_HASH)) {
            unbroken = numbers_contain(due, seq);
            continue;
        }
        unbroken = unbroken && db_rows_is_null(rows, row, QUEUE_DUE_AT) && (first_dead == 0 || seq < first_dead) &&
                   !numbers_contain(request->loaded, seq);
        if (unbroken)
            choose(choice, seq, db_rows_int(rows, row, QUEUE_SIZE));
    }
    numbers_sort(choice->seqs);
    return true;
}

static void due_message_clear(void *data)
{
    DueMessage *due = data;
    message_unref(due->message);
    attempts_clear(&due->attempts);
}

GArray *due_read(Db *db, const DueRequest *request, int64_t *next_due_us, GError **error)
{
    g_autoptr(GArray) seqs = numbers_new();
    g_autoptr(GArray) keys = numbers_new();
    Choice choice = {request, seqs, keys};
    if (!choose_due(db, &choice, next_due_us, error) || !choose_followers(db, &choice, error))
        return NULL;

    g_autoptr(GArray) messages = g_array_new(false, false, sizeof(DueMessage));
    g_array_set_clear_func(messages, due_message_clear);
    if (seqs->len == 0)
        return g_steal_pointer(&messages);
    g_autofree char *these = numbers_condition(seqs);
    g_autoptr(DbRows) rows =
        db_run(db, &CONTENT, DB_ARGS(db_int(request->lease.route_id), db_sql(these), db_int(MESSAGE_MAX_BYTES)), error);
    if (rows == NULL)
        return NULL;
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        const size_t own = MESSAGE_SELECT_COUNT;
        DueMessage due = {
            .message = columns_message(rows, row, request->installation),
            .holds = db_rows_int(rows, row, own) != 0,
            .attempts = {db_rows_int(rows, row, own + 1), db_rows_int(rows, row, own + 2),
                         g_strdup(db_rows_text(rows, row, own + 3)), g_strdup(db_rows_text(rows, row, own + 4))},
            .replayed_at_us = db_rows_int(rows, row, own + 5),
        };
        g_array_append_val(messages, due);
    }
    return g_steal_pointer(&messages);
}

int due_anywhere(Db *db, const GArray *route_ids, GError **error)
{
    g_autofree char *these = route_ids->len > 0 ? numbers_condition(route_ids) : g_strdup("IS NULL");
    return (int)number_read(db, &ANYWHERE, DB_ARGS(db_sql(these)), error);
}
