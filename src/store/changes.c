#include "store/changes.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/json_syntax.h"
#include "core/text.h"
#include "store/columns.h"

#define ERROR_MAX_BYTES 300
#define TRAIL_MAX_BYTES 2000

/* The changes travel as one JSON argument, $2, and become the table c. */
#define POSTGRES_C                                                                                                \
    "json_to_recordset($2::json) AS c (s BIGINT, k BIGINT, h SMALLINT, d BIGINT, x SMALLINT, r BIGINT, a BIGINT," \
    " e TEXT, t TEXT)"
#define MYSQL_C                                                                                                       \
    "JSON_TABLE($2, '$[*]' COLUMNS (s BIGINT PATH '$.s', k BIGINT PATH '$.k', h INT PATH '$.h', d BIGINT PATH '$.d'," \
    " x INT PATH '$.x', r BIGINT PATH '$.r', a BIGINT PATH '$.a', e TEXT CHARACTER SET utf8mb4 PATH '$.e',"           \
    " t TEXT CHARACTER SET utf8mb4 PATH '$.t')) AS c"
#define SQLITE_C                                                                                                  \
    "(SELECT value ->> 's' AS s, value ->> 'k' AS k, value ->> 'h' AS h, value ->> 'd' AS d, value ->> 'x' AS x," \
    " value ->> 'r' AS r, value ->> 'a' AS a, value ->> 'e' AS e, value ->> 't' AS t FROM json_each($2)) AS c"

/* $3 is an INSERT up to its FROM, $4 the table that has the messages, and $5 a further condition on it. */
static const DbQuery COPY = {.postgres =
                                 "$3 FROM " POSTGRES_C ", LATERAL (SELECT * FROM $4 WHERE seq = c.s $5 LIMIT 1) m",
                             .mysql = "$3 FROM " MYSQL_C " STRAIGHT_JOIN $4 FORCE INDEX (PRIMARY) ON seq = c.s $5",
                             .sqlite = "$3 FROM " SQLITE_C " CROSS JOIN $4 ON seq = c.s $5"};

#define INTO(table, columns, values)                                                               \
    "INSERT INTO " table " (route_id, seq, retry_count, attempts, last_error, trail, " columns ")" \
    " SELECT $1, c.s, c.r, c.a, c.e, c.t, " values
#define KEPT_IN_HISTORY "id, created_at, topic, msg_key"

typedef enum {
    TO_RETRY,
    TO_DEAD,
    TO_HISTORY,
    TARGETS
} Target;

static const char *const INSERTS[TARGETS] = {
    INTO("outbox_retry", "key_hash, holds, due_at, " MESSAGE_COLUMNS, "c.k, c.h, c.d, " MESSAGE_COLUMNS),
    INTO("outbox_dead", "key_hash, holds, died_at, " MESSAGE_COLUMNS, "c.k, c.h, {now}, " MESSAGE_COLUMNS),
    INTO("outbox_history", "discarded, ended_at, " KEPT_IN_HISTORY, "c.x, {now}, " KEPT_IN_HISTORY),
};

#define SET_ATTEMPTS " SET due_at = c.d, retry_count = c.r, attempts = c.a, last_error = c.e, trail = c.t"
#define UPDATE_FROM(c) "UPDATE outbox_retry" SET_ATTEMPTS " FROM " c " WHERE route_id = $1 AND seq = c.s"
static const DbQuery RESCHEDULE = {
    .postgres = UPDATE_FROM(POSTGRES_C) " AND seq $3", /* bounds the work, whichever side the planner starts from */
    .mysql = "UPDATE " MYSQL_C
             " STRAIGHT_JOIN outbox_retry FORCE INDEX (PRIMARY) ON route_id = $1 AND seq = c.s" SET_ATTEMPTS,
    .sqlite = "WITH c AS MATERIALIZED (SELECT * FROM " SQLITE_C ") " UPDATE_FROM("c") " AND seq $3"};
static const DbQuery DELETE_ENDED = {"DELETE FROM outbox_retry WHERE route_id = $1 AND seq $3"};
static const DbQuery ALERT = {
    "INSERT INTO outbox_alert_event (route_id, cause, dead_count, created_at) VALUES ($1, $2, $3, {now})"};

void attempts_clear(Attempts *attempts)
{
    g_clear_pointer(&attempts->last_error, g_free);
    g_clear_pointer(&attempts->trail, g_free);
}

void attempts_note(Attempts *attempts, int64_t now_us, const char *error)
{
    const char *kept = attempts->trail != NULL ? attempts->trail : "";
    while (strlen(kept) > TRAIL_MAX_BYTES) {
        const char *line_end = strchrnul(kept, '\n');
        kept = line_end + (*line_end != '\0');
    }
    char *clean = text_clean(error, strlen(error), ERROR_MAX_BYTES);
    char *trail = g_strdup_printf("%s%s%" PRId64 " %s", kept, kept[0] != '\0' ? "\n" : "", now_us, clean);
    attempts_clear(attempts);
    attempts->last_error = clean;
    attempts->trail = trail;
}

/* What like failures have in common. */
static char *error_cause(const char *error)
{
    return g_strndup(error, strcspn(error, ":"));
}

static void change_clear(void *change)
{
    attempts_clear(&((Change *)change)->attempts);
}

GArray *changes_new(void)
{
    GArray *changes = g_array_new(false, false, sizeof(Change));
    g_array_set_clear_func(changes, change_clear);
    return changes;
}

/* A character that the database cannot hold would fail the whole checkpoint, for the sake of an error's wording. */
static void add_text(GString *json, const Db *db, char member, const char *text)
{
    if (text == NULL)
        return;
    g_autofree char *storable = db_storable_remark(db, text);
    g_string_append_printf(json, ",\"%c\":", member);
    json_append_string(json, storable);
}

static void add_change(GString *json, const Db *db, const Change *change)
{
    g_string_append_printf(json,
                           "%c{\"s\":%" PRId64 ",\"k\":%" PRId64 ",\"h\":%d,\"x\":%d,\"r\":%" PRId64 ",\"a\":%" PRId64,
                           json->len == 0 ? '[' : ',', change->seq, change->key_hash, change->holds,
                           change->fate == FATE_DISCARDED, change->attempts.retry_count, change->attempts.total);
    if (change->due_at_us != DUE_AFTER_ITS_KEY)
        g_string_append_printf(json, ",\"d\":%" PRId64, change->due_at_us);
    add_text(json, db, 'e', change->attempts.last_error);
    add_text(json, db, 't', change->attempts.trail);
    g_string_append_c(json, '}');
}

static int64_t copy(Db *db, int64_t route_id, const char *json, Target target, const char *table, GError **error)
{
    const char *condition = g_str_equal(table, "outbox_retry") ? "AND route_id = $1" : "";
    return db_change(
        db, &COPY, DB_ARGS(db_int(route_id), db_text(json), db_sql(INSERTS[target]), db_sql(table), db_sql(condition)),
        error);
}

/* Each returns how many of the messages it found, or -1. */
static int64_t write_new(Db *db, int64_t route_id, const char *json, int64_t count, Target target, GError **error)
{
    int64_t logged = copy(db, route_id, json, target, "outbox_log", error);
    if (logged < 0 || logged == count)
        return logged;
    int64_t archived = copy(db, route_id, json, target, "outbox_archive", error);
    return archived < 0 ? -1 : logged + archived;
}

static int64_t write_stored(Db *db, int64_t route_id, const char *json, GArray *seqs, Target target, GError **error)
{
    numbers_sort(seqs);
    g_autofree char *these = numbers_condition(seqs);
    const DbArg *args = DB_ARGS(db_int(route_id), db_text(json), db_sql(these));
    if (target == TO_RETRY)
        return db_change(db, &RESCHEDULE, args, error);
    return copy(db, route_id, json, target, "outbox_retry", error) < 0 ? -1 : db_change(db, &DELETE_ENDED, args, error);
}

static Target target_of(const Change *change)
{
    if (change->fate == FATE_PENDING)
        return TO_RETRY;
    return change->fate == FATE_DEAD ? TO_DEAD : TO_HISTORY;
}

static bool write_group(Db *db, int64_t route_id, const GArray *changes, Target target, bool stored, GError **error)
{
    g_autoptr(GString) json = g_string_new(NULL);
    g_autoptr(GArray) seqs = numbers_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->stored == stored && target_of(change) == target) {
            add_change(json, db, change);
            numbers_add(seqs, change->seq);
        }
    }
    if (seqs->len == 0)
        return true;
    g_string_append_c(json, ']');
    int64_t found = stored ? write_stored(db, route_id, json->str, seqs, target, error)
                           : write_new(db, route_id, json->str, seqs->len, target, error);
    return found == seqs->len ||
           (found >= 0 && outbox_fail(error, OUTBOX_ERROR_STALE, "a message is no longer where it was"));
}

static bool write_alerts(Db *db, int64_t route_id, const GArray *changes, GError **error)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->fate == FATE_DEAD) {
            char *cause = error_cause(change->attempts.last_error);
            g_hash_table_replace(counts, cause,
                                 GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, cause)) + 1));
        }
    }
    GHashTableIter causes;
    g_hash_table_iter_init(&causes, counts);
    for (void *cause = NULL, *count = NULL; g_hash_table_iter_next(&causes, &cause, &count);) {
        if (db_change(db, &ALERT, DB_ARGS(db_int(route_id), db_text(cause), db_int(GPOINTER_TO_UINT(count))), error) <
            0)
            return false;
    }
    return true;
}

bool changes_write(Db *db, int64_t route_id, const GArray *changes, GError **error)
{
    for (Target target = 0; target < TARGETS; target++) {
        if (!write_group(db, route_id, changes, target, false, error) ||
            !write_group(db, route_id, changes, target, true, error))
            return false;
    }
    return write_alerts(db, route_id, changes, error);
}
