#include "store/half.h"

#include <string.h>

#include "db/array.h"
#include "store/id_list.h"

/* Rows are locked in the order of their ids, and then added in that order, so that instances do not deadlock. */
static const DbQuery LOCK = {"SELECT id, state, decided_by, fingerprint, checks, state_at, reserved_at, checker, {now}"
                             " FROM outbox_half WHERE id $1 ORDER BY id{for_update}",
                             .recurs = true};
enum {
    LOCKED_ID,
    LOCKED_STATE,
    LOCKED_DECIDED_BY,
    LOCKED_FINGERPRINT,
    LOCKED_CHECKS,
    LOCKED_STATE_AT,
    LOCKED_RESERVED_AT,
    LOCKED_CHECKER,
    LOCKED_NOW,
};

#define CONTENT "topic, msg_key, idempotency_key, headers, payload, payload_bytes"
/* The columns of new_row. Its first two are times from now. */
#define ADD_INTO                                                                                       \
    "INSERT INTO outbox_half (state_at, reserved_at, state, decided_by, fingerprint, deliver_at, id, " \
    "checker, " CONTENT ")"
#define COLUMNS 14
#define TIMES 2
#define NUMBERS(n) "unnest(CAST($" #n " AS BIGINT[])), "
#define TEXTS(n) "unnest(CAST($" #n " AS TEXT[])), "
// clang-format off
static const DbQuery ADD = {
    ADD_INTO " VALUES $1",
    .postgres = ADD_INTO " SELECT {now} + " NUMBERS(1) "{now} + " NUMBERS(2) NUMBERS(3) NUMBERS(4) NUMBERS(5) NUMBERS(6)
                TEXTS(7) TEXTS(8) TEXTS(9) TEXTS(10) TEXTS(11) TEXTS(12) TEXTS(13) "unnest(CAST($14 AS BYTEA[]))",
    .recurs = true, .may_defer = true};
// clang-format on

#define RELEASE_WITH(deliver_at, condition)                                                \
    "INSERT INTO outbox_message (" CONTENT ", deliver_at) SELECT " CONTENT ", " deliver_at \
    " FROM outbox_half WHERE id $1" condition " ORDER BY reserved_at"
static const DbQuery RELEASE = {
    .mysql = RELEASE_WITH("CAST('1970-01-01' AS DATETIME(6)) + INTERVAL outbox_half.deliver_at MICROSECOND", ""),
    .sqlite = RELEASE_WITH("deliver_at / 1e6", ""),
};

#define SET_STATE "UPDATE outbox_half SET state = $2, state_at = {now} + $3, decided_by = $4, "
#define CLEAR                                                                                            \
    SET_STATE "checker = '', last_error = NULL, idempotency_key = NULL, headers = NULL, payload = NULL," \
              " payload_bytes = NULL WHERE id $1"
G_STATIC_ASSERT(HALF_CONFIRMED == 2);
/* PostgreSQL releases in the same statement, all of whose parts see the rows as they were. */
static const DbQuery DECIDE = {
    CLEAR,
    .postgres = "WITH released AS (" RELEASE_WITH("TIMESTAMPTZ 'epoch' + deliver_at * INTERVAL '1 microsecond'",
                                                  " AND (SELECT $2) = 2") ") " CLEAR,
    .recurs = true, .may_defer = true};
static const DbQuery RESCHEDULE = {SET_STATE "checks = $5, last_error = COALESCE($6, last_error) WHERE id $1",
                                   .may_defer = true};

/* One id, through all of its changes. */
typedef struct {
    const char *id;
    Half half;
    const char *checker;
    int64_t age_us;
    const HalfChange *added_by; /* or NULL */
    bool changed;               /* since it was read or added */
    const char *why;
} Row;

typedef struct {
    Row *rows; /* by id */
    size_t count;
} Batch;

const char *half_checker_database(const char *checker)
{
    const char *slash = strchr(checker, '/');
    return slash != NULL ? slash + 1 : NULL;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(((const Row *)left)->id, ((const Row *)right)->id);
}

static Row *row_of(const Batch *batch, const char *id)
{
    return bsearch(&(Row){id}, batch->rows, batch->count, sizeof(Row), compare_ids);
}

static Batch batch_of(HalfChange *const *changes, size_t count, Row *rows)
{
    for (size_t i = 0; i < count; i++)
        rows[i] = (Row){changes[i]->id, {HALF_ABSENT}, ""};
    qsort(rows, count, sizeof(Row), compare_ids);
    Batch batch = {rows, 1};
    for (size_t i = 1; i < count; i++) {
        if (compare_ids(&rows[i], &rows[batch.count - 1]) != 0)
            rows[batch.count++] = rows[i];
    }
    return batch;
}

static DbRows *lock_rows(Db *db, const Batch *batch, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_sized_new((guint)batch->count);
    for (size_t i = 0; i < batch->count; i++)
        g_ptr_array_add(ids, (char *)batch->rows[i].id);
    DbRows *locked = id_list_run(db, &LOCK, ids, NULL, error);
    for (size_t i = 0; locked != NULL && i < db_rows_count(locked); i++) {
        Row *row = row_of(batch, db_rows_text(locked, i, LOCKED_ID));
        if (row == NULL)
            continue;
        int64_t now_us = db_rows_int(locked, i, LOCKED_NOW);
        row->checker = db_rows_text(locked, i, LOCKED_CHECKER);
        row->age_us = now_us - db_rows_int(locked, i, LOCKED_RESERVED_AT);
        row->half = (Half){
            .state = (HalfState)db_rows_int(locked, i, LOCKED_STATE),
            .decided_by = (HalfDecider)db_rows_int(locked, i, LOCKED_DECIDED_BY),
            .fingerprint = db_rows_int(locked, i, LOCKED_FINGERPRINT),
            .has_decision_row = half_checker_database(row->checker) != NULL,
            .checks = db_rows_int(locked, i, LOCKED_CHECKS),
            .due_in_us = db_rows_int(locked, i, LOCKED_STATE_AT) - now_us,
        };
    }
    return locked;
}

static void advance(Row *row, HalfChange *change)
{
    bool was_absent = row->half.state == HALF_ABSENT;
    change->answer = half_advance(&row->half, &change->event);
    change->after = row->half;
    change->age_us = row->age_us;
    if (change->event.action != HALF_RESERVE)
        g_strlcpy(change->checker, row->checker, sizeof change->checker);
    if (change->answer != HALF_CHANGED)
        return;
    if (was_absent) {
        row->added_by = change;
        row->checker = change->checker;
    }
    row->changed = !was_absent;
    row->why = change->why != NULL ? change->why : row->why;
}

typedef struct {
    DbArg values[COLUMNS];
} NewRow;

static DbArg number_if(bool present, int64_t number)
{
    return present ? db_int(number) : db_null();
}

static NewRow new_row(const HalfChange *change)
{
    static const MessageRow TOMBSTONE = {0};
    const MessageRow *message = change->message != NULL ? change->message : &TOMBSTONE;
    const Half *half = &change->after;
    return (NewRow){{db_int(half->due_in_us), number_if(message != &TOMBSTONE, 0), db_int(half->state),
                     db_int(half->decided_by), db_int(half->fingerprint),
                     number_if(message->deliver_at_us != 0, message->deliver_at_us), db_text(change->id),
                     db_text(change->checker), db_text_bytes(message->topic), db_text_bytes(message->key),
                     db_text_bytes(message->idempotency_key), db_text_bytes(message->headers),
                     db_text_bytes(message->payload), db_bytes(message->payload_bytes)}};
}

static bool add_as_arrays(Db *db, const NewRow *rows, size_t count, GError **error)
{
    G_STATIC_ASSERT(sizeof *rows == COLUMNS * sizeof(DbArg));
    return db_change_by_columns(db, &ADD, (const DbArg *)rows, count, COLUMNS, error) >= 0;
}

static bool add_as_values(Db *db, const NewRow *rows, size_t count, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    g_autoptr(GArray) args = g_array_set_size(g_array_new(true, true, sizeof(DbArg)), 1); /* zeros are DB_ARG_END */
    for (const NewRow *row = rows; row < rows + count; row++) {
        for (const DbArg *arg = row->values; arg < row->values + COLUMNS; arg++) {
            g_string_append(values, arg > row->values ? "," : row > rows ? "),(" : "(");
            if (arg->type != DB_ARG_INT && arg->bytes.data == NULL)
                g_string_append(values, "NULL");
            else
                g_string_append_printf(values, "%s$%u", arg < row->values + TIMES ? "{now}+" : "",
                                       g_array_append_vals(args, arg, 1)->len);
        }
    }
    g_array_index(args, DbArg, 0) = db_sql(g_string_append_c(values, ')')->str);
    return db_change(db, &ADD, &g_array_index(args, DbArg, 0), error) >= 0;
}

static bool add_rows(Db *db, const Batch *batch, GError **error)
{
    g_autofree NewRow *rows = g_new(NewRow, batch->count);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->rows[i].added_by != NULL)
            rows[count++] = new_row(batch->rows[i].added_by);
    }
    GError *failure = NULL;
    bool takes_arrays = db_traits(db)->dialect == DB_POSTGRES;
    if (count == 0 || (takes_arrays ? add_as_arrays : add_as_values)(db, rows, count, &failure))
        return true;
    if (g_error_matches(failure, DB_ERROR, DB_ERROR_UNIQUE))
        failure->code = DB_ERROR_CONFLICT;
    g_propagate_error(error, failure);
    return false;
}

static bool release_confirmed(Db *db, const Batch *batch, GError **error)
{
    if (db_traits(db)->dialect == DB_POSTGRES)
        return true;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (const Row *row = batch->rows; row < batch->rows + batch->count; row++) {
        if (row->changed && row->half.state == HALF_CONFIRMED)
            g_ptr_array_add(ids, (char *)row->id);
    }
    return ids->len == 0 || id_list_change(db, &RELEASE, ids, NULL, error) >= 0;
}

static bool changed_alike(const Row *one, const Row *other)
{
    const Half *a = &one->half;
    const Half *b = &other->half;
    return a->state == b->state && a->decided_by == b->decided_by && a->due_in_us == b->due_in_us &&
           (!half_is_undecided(a->state) || (a->checks == b->checks && g_strcmp0(one->why, other->why) == 0));
}

/* One statement for all the rows that changed alike, as most of a batch do. */
static bool update_rows(Db *db, const Batch *batch, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    Row *end = batch->rows + batch->count;
    for (Row *first = batch->rows; first < end; first++) {
        if (!first->changed)
            continue;
        g_ptr_array_set_size(ids, 0);
        for (Row *row = first; row < end; row++) {
            if (row->changed && changed_alike(first, row)) {
                g_ptr_array_add(ids, (char *)row->id);
                row->changed = false;
            }
        }
        const Half *half = &first->half;
        g_autofree char *why = db_storable_remark(db, first->why);
        const DbArg *args = DB_ARGS(db_int(half->state), db_int(half->due_in_us), db_int(half->decided_by),
                                    db_int(half->checks), db_text(why));
        if (id_list_change(db, half_is_undecided(half->state) ? &RESCHEDULE : &DECIDE, ids, args, error) < 0)
            return false;
    }
    return true;
}

static bool apply_batch(Db *db, HalfChange *const *changes, size_t count, GError **error)
{
    g_autofree Row *rows = g_new(Row, count);
    Batch batch = batch_of(changes, count, rows);
    g_autoptr(DbRows) locked = lock_rows(db, &batch, error);
    if (locked == NULL)
        return false;
    for (size_t i = 0; i < count; i++)
        advance(row_of(&batch, changes[i]->id), changes[i]);
    return add_rows(db, &batch, error) && release_confirmed(db, &batch, error) && update_rows(db, &batch, error);
}

bool half_apply(Db *db, HalfChange *const *changes, size_t count, GError **error)
{
    for (size_t first = 0; first < count; first += ID_LIST_MAX) {
        if (!apply_batch(db, changes + first, MIN(count - first, ID_LIST_MAX), error))
            return false;
    }
    return true;
}

static bool apply_all(Db *db, void *data, GError **error)
{
    const GPtrArray *changes = data;
    return half_apply(db, (HalfChange *const *)changes->pdata, changes->len, error);
}

bool half_commit(Db *db, HalfChange *changes, size_t count, GError **error)
{
    g_autoptr(GPtrArray) each = g_ptr_array_sized_new((guint)count);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(each, &changes[i]);
    return count == 0 || db_transact(db, apply_all, each, error);
}
