#include "store/half_queues.h"

#include "store/numbers.h"

static const DbQuery NEXT_QUEUE = {"SELECT checker, {now} - state_at FROM outbox_half WHERE state = $1 AND checker > $2"
                                   " ORDER BY checker, state_at LIMIT 1"};
static const DbQuery DUE = {"SELECT id FROM outbox_half WHERE state = $1 AND checker = $2 AND state_at <= {now}"
                            " ORDER BY state_at $3 LIMIT $4"};

/* The order keeps the planner to the index, so that it never reads the decided ones. */
static const DbQuery COUNT = {"SELECT COUNT(*) FROM (SELECT state FROM outbox_half WHERE state = $1"
                              " ORDER BY checker, state_at LIMIT $2) bounded"};

#define ENTRIES                                                                                                     \
    "SELECT id, state, decided_by, checker, state_at, reserved_at, deliver_at, checks, last_error, topic, msg_key," \
    " {now} FROM outbox_half WHERE "
#define IN_ORDER " ORDER BY state, checker, state_at, id LIMIT $5"
G_STATIC_ASSERT(HALF_UNANSWERED == 0 && HALF_RESERVED == 1);

static const DbQuery FIND = {ENTRIES "id = $1"};
static const DbQuery UNDECIDED = {
    ENTRIES "state <= 1 AND (state, checker, state_at, id) > ($1, $2, $3, $4)" IN_ORDER,
    /* It makes no range of a comparison of rows. */
    .mysql = ENTRIES "state <= 1 AND (state > $1 OR (state = $1 AND (checker > $2 OR (checker = $2"
                     " AND (state_at > $3 OR (state_at = $3 AND id > $4))))))" IN_ORDER,
};

static void queue_clear(void *queue)
{
    g_free(((HalfQueue *)queue)->checker);
}

GArray *half_queues(Db *db, HalfState state, GError **error)
{
    g_autoptr(GArray) queues = g_array_new(false, false, sizeof(HalfQueue));
    g_array_set_clear_func(queues, queue_clear);
    for (HalfQueue queue = {""};;) {
        g_autoptr(DbRows) rows = db_run(db, &NEXT_QUEUE, DB_ARGS(db_int(state), db_text(queue.checker)), error);
        if (rows == NULL || db_rows_count(rows) == 0)
            return rows != NULL ? g_steal_pointer(&queues) : NULL;
        queue = (HalfQueue){g_strdup(db_rows_text(rows, 0, 0)), db_rows_int(rows, 0, 1)};
        g_array_append_val(queues, queue);
    }
}

DbRows *half_due(Db *db, HalfState state, const char *checker, bool latest, size_t limit, GError **error)
{
    return db_run(db, &DUE,
                  DB_ARGS(db_int(state), db_text(checker), db_sql(latest ? "DESC" : "ASC"), db_int((int64_t)limit)),
                  error);
}

int64_t half_count(Db *db, HalfState state, GError **error)
{
    return number_read(db, &COUNT, DB_ARGS(db_int(state), db_int(HALF_COUNT_MAX_ROWS)), error);
}

static int64_t time_at(const DbRows *rows, size_t row, size_t column)
{
    return db_rows_is_null(rows, row, column) ? NEVER : db_rows_int(rows, row, column);
}

HalfEntry half_entry(const DbRows *rows, size_t row)
{
    return (HalfEntry){
        .id = db_rows_text(rows, row, 0),
        .state = (HalfState)db_rows_int(rows, row, 1),
        .decided_by = (HalfDecider)db_rows_int(rows, row, 2),
        .checker = db_rows_text(rows, row, 3),
        .state_at_us = db_rows_int(rows, row, 4),
        .reserved_at_us = time_at(rows, row, 5),
        .deliver_at_us = time_at(rows, row, 6),
        .checks = db_rows_int(rows, row, 7),
        .last_error = db_rows_text(rows, row, 8),
        .topic = db_rows_text(rows, row, 9),
        .key = db_rows_text(rows, row, 10),
        .now_us = db_rows_int(rows, row, 11),
    };
}

DbRows *half_find(Db *db, const char *id, GError **error)
{
    return db_run(db, &FIND, DB_ARGS(db_text(id)), error);
}

DbRows *half_undecided(Db *db, const HalfEntry *after, size_t limit, GError **error)
{
    static const HalfEntry START = {"", HALF_UNANSWERED, .checker = ""};
    after = after != NULL ? after : &START;
    return db_run(db, &UNDECIDED,
                  DB_ARGS(db_int(after->state), db_text(after->checker), db_int(after->state_at_us), db_text(after->id),
                          db_int((int64_t)limit)),
                  error);
}
