#include "store/enqueue.h"

#include "core/error.h"
#include "core/timestamp.h"
#include "sql/client_statements.h"

#define STATEMENT_BYTES MIB

#define INSERT_ROWS OUTBOX_ENQUEUE_INTO("deliver_at") "$1"

static const DbQuery INSERT = {INSERT_ROWS};
static const DbQuery INSERT_RETURNING = {INSERT_ROWS " RETURNING id, {intake_created_at}", .mysql = INSERT_ROWS};
/* InnoDB reserves the ids of an INSERT ... VALUES in one piece, in every lock mode. */
static const DbQuery LAST_INSERTED = {
    .mysql = "SELECT id, {intake_created_at} FROM outbox_message WHERE id >= LAST_INSERT_ID() ORDER BY id LIMIT $1"};

/* What goes around ISO 8601 text to make it a deliver_at. MySQL takes no zone, and the session's is UTC. */
static const char *const AS_TIME[][2] = {
    [DB_POSTGRES] = {"CAST(", " AS TIMESTAMPTZ)"},
    [DB_MYSQL] = {"REPLACE(", ", 'Z', '')"},
    [DB_SQLITE] = {"", ""},
};

/* An absent value is written as NULL, which is cheaper than binding it. */
static void add_value(GString *values, GArray *args, DbArg arg)
{
    if (arg.bytes.data == NULL) {
        g_string_append(values, "NULL");
        return;
    }
    g_array_append_val(args, arg);
    g_string_append_printf(values, "$%u", args->len);
}

static DbRows *insert(Db *db, const DbQuery *query, const MessageRow *rows, size_t count, GError **error)
{
    const char *const *as_time = AS_TIME[db_traits(db)->dialect];
    g_autoptr(GString) values = g_string_new(NULL);
    g_autoptr(GPtrArray) times = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) args = g_array_new(true, true, sizeof(DbArg)); /* the closing zeros are DB_ARG_END */
    g_array_set_size(args, 1);
    for (const MessageRow *row = rows; row < rows + count; row++) {
        const DbArg content[] = {db_text_bytes(row->topic),           db_text_bytes(row->key),
                                 db_text_bytes(row->idempotency_key), db_text_bytes(row->headers),
                                 db_text_bytes(row->payload),         db_bytes(row->payload_bytes)};
        g_string_append(values, row == rows ? "(" : ",(");
        for (size_t i = 0; i < G_N_ELEMENTS(content); i++) {
            add_value(values, args, content[i]);
            g_string_append_c(values, ',');
        }
        char *time = row->deliver_at_us != 0 ? timestamp_format(row->deliver_at_us) : NULL;
        g_ptr_array_add(times, time);
        g_string_append(values, time != NULL ? as_time[0] : "");
        add_value(values, args, db_text(time));
        g_string_append(values, time != NULL ? as_time[1] : "");
        g_string_append_c(values, ')');
    }
    g_array_index(args, DbArg, 0) = db_sql(values->str);
    return db_run(db, query, &g_array_index(args, DbArg, 0), error);
}

bool enqueue_rows(Db *db, const MessageRow *rows, size_t count, GError **error)
{
    g_autoptr(DbRows) nothing = insert(db, &INSERT, rows, count, error);
    return nothing != NULL;
}

static int compare_origins(const void *left, const void *right)
{
    int64_t a = ((const MessageOrigin *)left)->row_id;
    int64_t b = ((const MessageOrigin *)right)->row_id;
    return (a > b) - (a < b);
}

static bool insert_identified(Db *db, MessageRow *rows, size_t count, GError **error)
{
    g_autoptr(DbRows) inserted = insert(db, &INSERT_RETURNING, rows, count, error);
    if (inserted != NULL && db_traits(db)->dialect == DB_MYSQL) {
        db_rows_free(inserted);
        inserted = db_run(db, &LAST_INSERTED, DB_ARGS(db_int((int64_t)count)), error);
    }
    if (inserted == NULL)
        return false;
    if (db_rows_count(inserted) != count)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "a trigger or rule kept the row out of outbox_message");
    /* RETURNING promises no order, but ids rise in the order of the rows. */
    MessageOrigin origins[ENQUEUE_MAX_ROWS];
    for (size_t i = 0; i < count; i++)
        origins[i] = (MessageOrigin){db_rows_int(inserted, i, 0), db_rows_int(inserted, i, 1)};
    qsort(origins, count, sizeof *origins, compare_origins);
    for (size_t i = 0; i < count; i++)
        rows[i].origin = origins[i];
    return true;
}

bool enqueue_identified(Db *db, MessageRow *rows, size_t count, GError **error)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t bytes = 0; end < count && end - first < ENQUEUE_MAX_ROWS; end++) {
            bytes += rows[end].headers.length + rows[end].payload.length + rows[end].payload_bytes.length;
            if (end > first && bytes > STATEMENT_BYTES)
                break;
        }
        if (!insert_identified(db, rows + first, end - first, error))
            return false;
    }
    return true;
}
