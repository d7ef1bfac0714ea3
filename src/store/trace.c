#include "store/trace.h"

#include "store/blocks.h"
#include "store/queues.h"

#define NAMES "substr(topic, 1, 256), substr(msg_key, 1, 513), "
#define CONTENT NAMES "substr(idempotency_key, 1, 513), CASE WHEN headers = '" MESSAGE_ERASED "' THEN 1 ELSE 0 END, "
#define ATTEMPTS ", retry_count, attempts, last_error, trail"
#define NO_ROUTE ", 0, 0, 0, 0, 0, NULL, NULL"
#define THIS_IN(table) " FROM " table " WHERE id = $1 AND created_at = $2 UNION ALL "

// clang-format off
static const DbQuery MESSAGE = {
    "SELECT 1, seq, " CONTENT "deliver_at" NO_ROUTE " FROM outbox_log WHERE seq = $3 UNION ALL "
    "SELECT 2, seq, " CONTENT "deliver_at" NO_ROUTE " FROM outbox_archive WHERE seq = $3 UNION ALL "
    "SELECT 3, seq, " CONTENT "deliver_at, route_id, due_at, 0" ATTEMPTS THIS_IN("outbox_retry")
    "SELECT 4, seq, " CONTENT "deliver_at, route_id, died_at, 0" ATTEMPTS THIS_IN("outbox_dead")
    "SELECT 5, seq, " NAMES "NULL, 0, 0, route_id, ended_at, discarded" ATTEMPTS THIS_IN("outbox_history")
    "SELECT 0, 0, " CONTENT "CASE WHEN deliver_at IS NULL THEN 0 ELSE {intake_deliver_at} END" NO_ROUTE
    " FROM outbox_message WHERE id = $1 AND {intake_created_at} = $2 ORDER BY 1"};

/* Adding 0 keeps the planner on the key's index. The intake has none, and is read whole. */
#define LATEST_IN(table) \
    "SELECT * FROM (SELECT DISTINCT 0 AS fresh, seq + 0 AS place, id, created_at FROM " table " WHERE {key_is_$1}" \
    " ORDER BY 2 DESC LIMIT $2) t UNION "
static const DbQuery KEY = {
    LATEST_IN("outbox_log") LATEST_IN("outbox_archive") LATEST_IN("outbox_retry") LATEST_IN("outbox_dead")
    LATEST_IN("outbox_history")
    "SELECT * FROM (SELECT 1 AS fresh, id + 0 AS place, id, {intake_created_at} AS created FROM outbox_message"
    " WHERE {key_is_$1} ORDER BY 2 DESC LIMIT $2) t ORDER BY 1 DESC, 2 DESC LIMIT $2", .may_scan = true};
// clang-format on
G_STATIC_ASSERT(PLACE_INTAKE == 0 && PLACE_HISTORY == 5);

static const DbQuery ORIGIN = {"SELECT id, created_at, 0 FROM outbox_retry WHERE route_id = $1 AND seq = $2 UNION ALL"
                               " SELECT id, created_at, 1 FROM outbox_dead WHERE route_id = $1 AND seq = $2"};
static const DbQuery PROGRESS = {
    "SELECT route_id, shard, position_seq,"
    " (SELECT COUNT(*) FROM outbox_instance WHERE instance_id = owner_id AND expires_at > {now}), throttled_by"
    " FROM outbox_lease ORDER BY route_id, shard"};

static DbRows *read_places(Db *db, MessageOrigin origin, int64_t seq, GError **error)
{
    return db_run(db, &MESSAGE, DB_ARGS(db_int(origin.row_id), db_int(origin.created_at_us), db_int(seq)), error);
}

DbRows *trace_message(Db *db, MessageOrigin origin, GError **error)
{
    /* The intake comes first: a message that has left it by then is found in the log. */
    g_autoptr(DbRows) rows = read_places(db, origin, 0, error);
    if (rows == NULL || (db_rows_count(rows) > 0 && db_rows_int(rows, 0, 0) == PLACE_INTAKE))
        return g_steal_pointer(&rows);
    int64_t seq = blocks_find(db, origin, error);
    return seq >= 0 ? read_places(db, origin, seq, error) : NULL;
}

GArray *trace_key(Db *db, const char *key, size_t max_messages, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &KEY, DB_ARGS(db_text(key), db_int((int64_t)max_messages)), error);
    if (rows == NULL)
        return NULL;
    GArray *origins = g_array_new(false, false, sizeof(MessageOrigin));
    for (size_t row = db_rows_count(rows); row-- > 0;)
        g_array_append_vals(origins, &(MessageOrigin){db_rows_int(rows, row, 2), db_rows_int(rows, row, 3)}, 1);
    return origins;
}

bool trace_queue_front(Db *db, int64_t route_id, int64_t key_hash, QueueFront *front, GError **error)
{
    int64_t seq = NEVER;
    *front = (QueueFront){NEVER};
    if (!queues_first(db, route_id, key_hash, &seq, error))
        return false;
    if (seq == NEVER)
        return true;
    g_autoptr(DbRows) rows = db_run(db, &ORIGIN, DB_ARGS(db_int(route_id), db_int(seq)), error);
    if (rows != NULL && db_rows_count(rows) > 0)
        *front = (QueueFront){seq, {db_rows_int(rows, 0, 0), db_rows_int(rows, 0, 1)}, db_rows_int(rows, 0, 2) != 0};
    return rows != NULL;
}

DbRows *trace_progress(Db *db, GError **error)
{
    return db_run(db, &PROGRESS, NULL, error);
}
