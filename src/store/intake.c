#include "store/intake.h"

#include <inttypes.h>

#include "db/array.h"
#include "store/columns.h"

#define STEP_MAX 65535            /* MySQL's limit; far from an overflow */
#define ONE_WRITE_BYTES (2 * KIB) /* libpq writes at 8 KiB, and the statements need their part */

#define OCTETS(column) "COALESCE(octet_length(" column "), 0)"
#define SQLITE_OCTETS(column) "COALESCE(length(CAST(" column " AS BLOB)), 0)"
#define ROW_SIZE(OF)                                                                                 \
    "0 + " OF("topic") " + " OF("msg_key") " + " OF("idempotency_key") " + " OF("headers") " + " OF( \
        "payload") " + " OF("payload_bytes")

#define PEEKED(OF) "id, " ROW_SIZE(OF) ", CASE WHEN " OF("topic") " <= 1024 THEN topic END, (SELECT {now})"
#define IN_ORDER " ORDER BY id LIMIT $1"
#define ABOVE " FROM outbox_message WHERE id >= $3" IN_ORDER
#define IN_GAPS_OR_ABOVE " FROM outbox_message WHERE $2 OR id >= $3" IN_ORDER
/* With the values in subqueries, PostgreSQL sees no gain in planning a query afresh for each. */
#define POSTGRES_IN_ORDER " ORDER BY id LIMIT (SELECT $1)"
#define POSTGRES_TOP "SELECT " PEEKED(OCTETS) " FROM outbox_message WHERE id >= (SELECT $3)" POSTGRES_IN_ORDER
#define NUMBERS(n) "CAST((SELECT CAST(" n " AS BIGINT[])) AS BIGINT[])"
#define RANGES "unnest(" NUMBERS("$4") ", " NUMBERS("$5") ") r (low, high)"
#define IN_RANGE " FROM outbox_message WHERE id BETWEEN r.low AND r.high" POSTGRES_IN_ORDER
/* It cannot walk an index in order for a list of ranges, so it gets one short walk for each. */
#define IN_EACH_RANGE(columns) "SELECT m.* FROM " RANGES ", LATERAL (SELECT " columns IN_RANGE ") m" POSTGRES_IN_ORDER
#define POSTGRES_GAPS IN_EACH_RANGE(PEEKED(OCTETS))

static const DbQuery PEEK_TOP = {"SELECT " PEEKED(OCTETS) ABOVE, .postgres = POSTGRES_TOP,
                                 .sqlite = "SELECT " PEEKED(SQLITE_OCTETS) ABOVE, .recurs = true, .only_reads = true};
/* On PostgreSQL the top stands apart, so that its many rows need no sorting. */
static const DbQuery PEEK_GAPS_AND_TOP = {
    .postgres = "(" POSTGRES_GAPS ") UNION ALL (" POSTGRES_TOP ")" POSTGRES_IN_ORDER,
    .mysql = "SELECT " PEEKED(OCTETS) IN_GAPS_OR_ABOVE,
    .sqlite = "SELECT " PEEKED(SQLITE_OCTETS) IN_GAPS_OR_ABOVE,
    .recurs = true,
    .only_reads = true,
};
static const DbQuery IDS = {"SELECT id FROM outbox_message WHERE $2" IN_ORDER, .postgres = IN_EACH_RANGE("id"),
                            .read_uncommitted = true};

#define COPY(OF, names, from)                                                   \
    "INSERT INTO outbox_log (seq, " MESSAGE_COLUMNS                             \
    ") SELECT $1, id, {intake_created_at}, $3, {intake_deliver_at}, " ROW_SIZE( \
        OF) ", " names ", idempotency_key, headers, payload, payload_bytes FROM " from
#define NAMES "topic, msg_key"
/* A driver may bind text as a blob, which SQLite would never find equal to the same text. */
#define SQLITE_NAMES "CAST(topic AS TEXT), CAST(msg_key AS TEXT)"

#define ROWS_LEFT "rows left outbox_message while they were moved"
#define COPY_MOVED COPY(OCTETS, NAMES, "moved") " WHERE " DB_HAS_ROWS("moved", "$5 - $4 + 1", ROWS_LEFT)
#define POSTGRES_MOVE "WITH moved AS (DELETE FROM outbox_message WHERE id $2 RETURNING *) " COPY_MOVED
static const DbQuery MOVE = {.postgres = POSTGRES_MOVE,
                             .mysql = COPY(OCTETS, NAMES, "outbox_message WHERE id $2"),
                             .sqlite = COPY(SQLITE_OCTETS, SQLITE_NAMES, "outbox_message WHERE id $2"),
                             .recurs = true,
                             .may_defer = true};
static const DbQuery ROUND_TRIP = {"SELECT 1", .recurs = true};
/* MySQL answers a list or a range of ids by reading beyond it, and would wait there for a producer's open row. */
static const DbQuery DELETE_COPIED = {
    .mysql = "DELETE m FROM outbox_log l STRAIGHT_JOIN outbox_message m FORCE INDEX (PRIMARY) ON m.id = l.id"
             " WHERE l.seq BETWEEN $4 AND $5",
    .sqlite = "DELETE FROM outbox_message WHERE id $2"};

/* The ranges are a condition in $2, or for PostgreSQL, arrays of their ends in $4 and $5. */
static DbRows *run_on_ranges(Db *db, const DbQuery *query, const IdRange *ranges, size_t count, size_t max_rows,
                             int64_t top, GError **error)
{
    g_autoptr(GString) condition = g_string_new(NULL);
    g_autoptr(GString) firsts = db_array_new(DB_ARG_INT, count);
    g_autoptr(GString) lasts = db_array_new(DB_ARG_INT, count);
    for (const IdRange *range = ranges; range < ranges + count; range++) {
        if (db_traits(db)->dialect == DB_POSTGRES) {
            db_array_add(firsts, db_int(range->first));
            db_array_add(lasts, db_int(range->last));
        } else {
            g_string_append_printf(condition, "%sid BETWEEN %" PRId64 " AND %" PRId64, range > ranges ? " OR " : "",
                                   range->first, range->last);
        }
    }
    return db_run(
        db, query,
        DB_ARGS(db_int((int64_t)max_rows), db_sql(condition->str), db_int(top), db_array(firsts), db_array(lasts)),
        error);
}

DbRows *intake_peek(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error)
{
    size_t gap_count = range_count - 1;
    g_assert(ranges[gap_count].last == INT64_MAX);
    return run_on_ranges(db, gap_count == 0 ? &PEEK_TOP : &PEEK_GAPS_AND_TOP, ranges, gap_count, max_rows,
                         ranges[gap_count].first, error);
}

GArray *intake_ids(Db *db, const IdRange *ranges, size_t range_count, size_t max_rows, GError **error)
{
    g_autoptr(DbRows) rows = run_on_ranges(db, &IDS, ranges, range_count, max_rows, 0, error);
    return rows != NULL ? numbers_of_column(rows, 0) : NULL;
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

/* Its two texts have no numbers in them, so that both stay prepared. width_bucket finds an id's place by bisection. */
static bool move_on_postgres(Db *db, const GArray *ids, int64_t head, int64_t logged_at_us, GError **error)
{
    int64_t first = numbers_at(ids, 0);
    int64_t last = numbers_at(ids, ids->len - 1);
    bool is_run = (uint64_t)last - (uint64_t)first == ids->len - 1;
    g_autoptr(GString) list = db_array_new(DB_ARG_INT, ids->len);
    for (guint i = 0; !is_run && i < ids->len; i++)
        db_array_add(list, db_int(numbers_at(ids, i)));
    /*
     * A long list leaves in several writes. Were we to freeze between them, the server would hold the lease's lock with
     * no limit, since it times only the idling after a whole round trip.
     */
    if (list->len > ONE_WRITE_BYTES && db_change(db, &ROUND_TRIP, NULL, error) < 0)
        return false;
    const DbArg *args =
        DB_ARGS(db_sql(is_run ? "id - $6 + $4" : "width_bucket(id, " NUMBERS("$8") ") - 1 + $4"),
                db_sql(is_run ? "BETWEEN $6 AND $7" : "= ANY (" NUMBERS("$8") ")"), db_int(logged_at_us),
                db_int(head + 1), db_int(head + ids->len), db_int(first), db_int(last), db_array(list));
    return db_change_exactly(db, &MOVE, args, ids->len, ROWS_LEFT, error);
}

bool intake_move(Db *db, const GArray *ids, int64_t head, int64_t logged_at_us, GError **error)
{
    if (db_traits(db)->dialect == DB_POSTGRES)
        return move_on_postgres(db, ids, head, logged_at_us, error);
    g_autoptr(GString) numbering = g_string_new(NULL);
    write_numbering(numbering, (const int64_t *)(void *)ids->data, ids->len, head + 1);
    g_autofree char *these = numbers_condition(ids);
    const DbArg *args =
        DB_ARGS(db_sql(numbering->str), db_sql(these), db_int(logged_at_us), db_int(head + 1), db_int(head + ids->len));
    return db_change_exactly(db, &MOVE, args, ids->len, ROWS_LEFT, error) &&
           db_change_exactly(db, &DELETE_COPIED, args, ids->len, ROWS_LEFT, error);
}
