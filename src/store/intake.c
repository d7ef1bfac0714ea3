#include "store/intake.h"

#include <inttypes.h>

#include "store/columns.h"

#define STEP_MAX 65535 /* MySQL's limit; far from an overflow */

#define OCTETS(column) "COALESCE(octet_length(" column "), 0)"
#define SQLITE_OCTETS(column) "COALESCE(length(CAST(" column " AS BLOB)), 0)"
#define ROW_SIZE(OF)                                                                                 \
    "0 + " OF("topic") " + " OF("msg_key") " + " OF("idempotency_key") " + " OF("headers") " + " OF( \
        "payload") " + " OF("payload_bytes")

#define PEEKED(OF) "id, " ROW_SIZE(OF) ", CASE WHEN " OF("topic") " <= 1024 THEN topic END, (SELECT {now})"
#define IN_ORDER " ORDER BY id LIMIT $1"
#define ABOVE " FROM outbox_message WHERE id >= $3" IN_ORDER
#define IN_GAPS_OR_ABOVE " FROM outbox_message WHERE $2 OR id >= $3" IN_ORDER
/* PostgreSQL cannot walk an index in order for a list of ranges, so it gets one short walk for each. */
#define IN_EACH_RANGE(columns)                                            \
    "SELECT m.* FROM (VALUES $2) r (low, high), LATERAL (SELECT " columns \
    " FROM outbox_message WHERE id BETWEEN r.low AND r.high" IN_ORDER ") m" IN_ORDER

/* With the values in subqueries, PostgreSQL sees no gain in planning it afresh for each. */
static const DbQuery PEEK_TOP = {
    "SELECT " PEEKED(OCTETS) ABOVE,
    .postgres = "SELECT " PEEKED(OCTETS) " FROM outbox_message WHERE id >= (SELECT $3) ORDER BY id LIMIT (SELECT $1)",
    .sqlite = "SELECT " PEEKED(SQLITE_OCTETS) ABOVE, .recurs = true, .only_reads = true};
/* On PostgreSQL the top stands apart, so that its many rows need no sorting. */
static const DbQuery PEEK_GAPS_AND_TOP = {
    .postgres = "(" IN_EACH_RANGE(PEEKED(OCTETS)) ") UNION ALL (SELECT " PEEKED(OCTETS) ABOVE ")" IN_ORDER,
    .mysql = "SELECT " PEEKED(OCTETS) IN_GAPS_OR_ABOVE,
    .sqlite = "SELECT " PEEKED(SQLITE_OCTETS) IN_GAPS_OR_ABOVE,
    .only_reads = true};
static const DbQuery IDS = {"SELECT id FROM outbox_message WHERE $2" IN_ORDER, .postgres = IN_EACH_RANGE("id"),
                            .read_uncommitted = true};

/* An INSERT takes this lock before it draws its id, and keeps it to the end of its transaction. */
static const DbQuery WRITERS = {
    .postgres = "SELECT virtualtransaction FROM pg_locks WHERE locktype = 'relation' AND mode = 'RowExclusiveLock'"
                " AND relation = 'outbox_message'::regclass AND (pid IS NULL OR $1 = 0)"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    .may_scan = true};

#define COPY(OF, names, from)                                                   \
    "INSERT INTO outbox_log (seq, " MESSAGE_COLUMNS                             \
    ") SELECT $1, id, {intake_created_at}, $3, {intake_deliver_at}, " ROW_SIZE( \
        OF) ", " names ", idempotency_key, headers, payload, payload_bytes FROM " from
#define NAMES "topic, msg_key"
/* A driver may bind text as a blob, which SQLite would never find equal to the same text. */
#define SQLITE_NAMES "CAST(topic AS TEXT), CAST(msg_key AS TEXT)"

#define ROWS_LEFT "rows left outbox_message while they were moved"
#define POSTGRES_MOVE                                                           \
    "WITH moved AS (DELETE FROM outbox_message WHERE id $2 RETURNING *) " COPY( \
        OCTETS, NAMES, "moved") " WHERE " DB_HAS_ROWS("moved", "$5 - $4 + 1", ROWS_LEFT)
/* For ids without a gap, where the fragments need no numbers of their own. */
static const DbQuery MOVE_RUN = {.postgres = POSTGRES_MOVE, .recurs = true, .may_defer = true};
static const DbQuery MOVE = {.postgres = POSTGRES_MOVE,
                             .mysql = COPY(OCTETS, NAMES, "outbox_message WHERE id $2"),
                             .sqlite = COPY(SQLITE_OCTETS, SQLITE_NAMES, "outbox_message WHERE id $2"),
                             .may_defer = true};
/* MySQL answers a list or a range of ids by reading beyond it, and would wait there for a producer's open row. */
static const DbQuery DELETE_COPIED = {
    .mysql = "DELETE m FROM outbox_log l STRAIGHT_JOIN outbox_message m FORCE INDEX (PRIMARY) ON m.id = l.id"
             " WHERE l.seq BETWEEN $4 AND $5",
    .sqlite = "DELETE FROM outbox_message WHERE id $2"};

/* Free with g_free. */
static char *write_ranges(const Db *db, const IdRange *ranges, size_t count)
{
    bool as_values = db_traits(db)->dialect == DB_POSTGRES;
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        g_string_append(sql, i == 0 ? "" : as_values ? ", " : " OR ");
        g_string_append_printf(sql, as_values ? "(%" PRId64 ", %" PRId64 ")" : "id BETWEEN %" PRId64 " AND %" PRId64,
                               ranges[i].first, ranges[i].last);
    }
    return g_string_free(sql, false);
}

DbRows *intake_peek(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error)
{
    size_t gap_count = range_count - 1;
    g_assert(ranges[gap_count].last == INT64_MAX);
    g_autofree char *gaps = write_ranges(db, ranges, gap_count);
    return db_run(db, gap_count == 0 ? &PEEK_TOP : &PEEK_GAPS_AND_TOP,
                  DB_ARGS(db_int((int64_t)max_rows), db_sql(gaps), db_int(ranges[gap_count].first)), error);
}

GArray *intake_ids(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error)
{
    g_autofree char *these = write_ranges(db, ranges, range_count);
    g_autoptr(DbRows) rows = db_run(db, &IDS, DB_ARGS(db_int((int64_t)max_rows), db_sql(these)), error);
    return rows != NULL ? numbers_of_column(rows, 0) : NULL;
}

char **intake_hidden_writers(Db *db, bool prepared_only, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (db_traits(db)->dialect == DB_POSTGRES) {
        g_autoptr(DbRows) rows = db_run(db, &WRITERS, DB_ARGS(db_int(prepared_only)), error);
        if (rows == NULL)
            return NULL;
        for (size_t row = 0; row < db_rows_count(rows); row++)
            g_strv_builder_add(names, db_rows_text(rows, row, 0));
    }
    return g_strv_builder_end(names);
}

/* The step from each id to the next, which a server may be set to make more than 1. 0 if there is no one step. */
static uint64_t even_step(const int64_t *ids, size_t count)
{
    uint64_t step = count > 1 ? (uint64_t)ids[1] - (uint64_t)ids[0] : 1;
    for (size_t i = 2; i < count; i++) {
        if ((uint64_t)ids[i] - (uint64_t)ids[i - 1] != step)
            return 0;
    }
    return step <= STEP_MAX ? step : 0;
}

/* An expression that numbers the ids densely: arithmetic for each even run, found by bisection. */
static void write_numbering(GString *sql, const int64_t *ids, size_t count,
                            int64_t first_seq) // NOLINT(misc-no-recursion)
{
    uint64_t stride = even_step(ids, count);
    if (stride != 0) {
        g_string_append_printf(sql, "(id - (%" PRId64 "))", ids[0]);
        if (stride > 1)
            g_string_append_printf(sql, " / %" PRIu64, stride);
        g_string_append_printf(sql, " + %" PRId64, first_seq);
        return;
    }
    /* Split at the break that is nearest the middle. */
    size_t split = count / 2;
    for (size_t step = 1; split == 0 || split >= count || ids[split] - 1 == ids[split - 1]; step++)
        split = step % 2 == 1 ? split + step : split - step;
    g_string_append_printf(sql, "CASE WHEN id < %" PRId64 " THEN ", ids[split]);
    write_numbering(sql, ids, split, first_seq);
    g_string_append(sql, " ELSE ");
    write_numbering(sql, ids + split, count - split, first_seq + (int64_t)split);
    g_string_append(sql, " END");
}

bool intake_move(Db *db, const GArray *ids, int64_t head, int64_t logged_at_us, GError **error)
{
    int64_t first = numbers_at(ids, 0);
    int64_t last = numbers_at(ids, ids->len - 1);
    if (db_traits(db)->dialect == DB_POSTGRES && (uint64_t)last - (uint64_t)first == ids->len - 1) {
        const DbArg *run = DB_ARGS(db_sql("id - $6 + $4"), db_sql("BETWEEN $6 AND $7"), db_int(logged_at_us),
                                   db_int(head + 1), db_int(head + ids->len), db_int(first), db_int(last));
        return db_change_exactly(db, &MOVE_RUN, run, ids->len, ROWS_LEFT, error);
    }
    g_autoptr(GString) numbering = g_string_new(NULL);
    write_numbering(numbering, (const int64_t *)(void *)ids->data, ids->len, head + 1);
    g_autofree char *these = numbers_condition(ids);
    const DbArg *args =
        DB_ARGS(db_sql(numbering->str), db_sql(these), db_int(logged_at_us), db_int(head + 1), db_int(head + ids->len));
    return db_change_exactly(db, &MOVE, args, ids->len, ROWS_LEFT, error) &&
           (db_traits(db)->dialect == DB_POSTGRES ||
            db_change_exactly(db, &DELETE_COPIED, args, ids->len, ROWS_LEFT, error));
}
