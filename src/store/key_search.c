#include "store/key_search.h"

#include "core/topic.h"
#include "store/lease.h"

#define PAGE_ROWS 10000
#define KEYS_AT_ONCE 500
/* A query that misreads a time zone names rows that are this much older than it was asked for. */
#define ZONE_SLACK_US (26 * HOUR)

/* Each query on messages starts with these columns. */
enum {
    FOUND_KEY,
    FOUND_TOPIC,
    FOUND_ERASED,
    FOUND_PLACE, /* the id in the intake, else when it was logged */
};

#define TOPIC "substr(topic, 1, 256)"
#define KEY_COLUMNS "substr($1, 1, 513), " TOPIC ", CASE WHEN headers = '" MESSAGE_ERASED "' THEN 1 ELSE 0 END"
#define BY_KEY(table) "SELECT DISTINCT {key}, " TOPIC " FROM " table " WHERE msg_key IS NOT NULL AND {key} IN ($1)"
#define BY_SEQ(table) "SELECT " KEY_COLUMNS ", logged_at FROM " table " WHERE seq BETWEEN $2 AND $3"
#define FIRST_IN(table) "SELECT * FROM (SELECT seq, logged_at FROM " table " ORDER BY seq LIMIT 1) t"

static const DbQuery INTAKE = {"SELECT " KEY_COLUMNS ", id FROM outbox_message WHERE id > $2 ORDER BY id LIMIT $3"};
static const DbQuery WITH_KEYS[] = {{BY_KEY("outbox_log")}, {BY_KEY("outbox_archive")}};
static const DbQuery IN_RANGE[] = {{BY_SEQ("outbox_log")}, {BY_SEQ("outbox_archive")}};
static const DbQuery FIRST_KEPT = {FIRST_IN("outbox_log") " UNION ALL " FIRST_IN("outbox_archive") " ORDER BY 1"};

static bool is_done(const KeySearch *search)
{
    return g_hash_table_size(search->keys) == 0;
}

static DbArg matched_column(const KeySearch *search)
{
    return db_sql(search->match == MATCH_MSG_KEY ? "msg_key" : "idempotency_key");
}

/* Runs the query, and ticks off the keys that it finds. */
static DbRows *tick_off(Db *db, KeySearch *search, const DbQuery *query, const DbArg *args, GError **error)
{
    int64_t left_us = search->deadline_us - g_get_monotonic_time();
    if (left_us <= 0) {
        g_set_error_literal(error, DB_ERROR, DB_ERROR_UNAVAILABLE, "the search for the messages ran out of time");
        return NULL;
    }
    db_set_timeout(db, left_us);
    DbRows *rows = db_run(db, query, args, error);
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++) {
        const char *key = db_rows_text(rows, row, FOUND_KEY);
        if (key != NULL && g_hash_table_contains(search->keys, key) &&
            topic_matches_any(search->topics, db_rows_text(rows, row, FOUND_TOPIC)))
            g_hash_table_remove(search->keys, key);
    }
    return rows;
}

static void count_erased(KeySearch *search, const DbRows *rows, size_t row)
{
    search->erased += search->match == MATCH_IDEMPOTENCY_KEY && db_rows_int(rows, row, FOUND_ERASED) != 0 &&
                      topic_matches_any(search->topics, db_rows_text(rows, row, FOUND_TOPIC));
}

/* It has no index on a key, so it is read once for all of them. */
static bool search_intake(Db *db, KeySearch *search, GError **error)
{
    for (int64_t after_id = INT64_MIN; !is_done(search);) {
        g_autoptr(DbRows) rows =
            tick_off(db, search, &INTAKE, DB_ARGS(matched_column(search), db_int(after_id), db_int(PAGE_ROWS)), error);
        for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++)
            count_erased(search, rows, row);
        if (rows == NULL || db_rows_count(rows) < PAGE_ROWS)
            return rows != NULL;
        after_id = db_rows_int(rows, PAGE_ROWS - 1, FOUND_PLACE);
    }
    return true;
}

static bool search_index(Db *db, KeySearch *search, const DbQuery *query, GError **error)
{
    guint count = 0;
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(search->keys, &count);
    g_autoptr(GString) placeholders = g_string_new("$2");
    for (int i = 1; i < KEYS_AT_ONCE; i++)
        g_string_append_printf(placeholders, ", $%d", i + 2);
    g_autofree DbArg *args = g_new0(DbArg, 1 + KEYS_AT_ONCE + 1);
    args[0] = db_sql(placeholders->str);
    for (guint first = 0; first < count; first += KEYS_AT_ONCE) {
        /* The last key fills up the list, so that there is one statement to prepare. */
        for (guint i = 0; i < KEYS_AT_ONCE; i++)
            args[1 + i] = db_text(keys[MIN(first + i, count - 1)]);
        g_autoptr(DbRows) rows = tick_off(db, search, query, args, error);
        if (rows == NULL)
            return false;
    }
    return true;
}

/* Lowers reached_us to the oldest entry's time, or to 0 if the range has none. */
static bool search_range(Db *db, KeySearch *search, int64_t last_seq, int64_t *reached_us, GError **error)
{
    int64_t oldest_us = NEVER;
    for (size_t i = 0; i < G_N_ELEMENTS(IN_RANGE); i++) {
        const DbArg *args = DB_ARGS(matched_column(search), db_int(last_seq - PAGE_ROWS + 1), db_int(last_seq));
        g_autoptr(DbRows) rows = tick_off(db, search, &IN_RANGE[i], args, error);
        if (rows == NULL)
            return false;
        for (size_t row = 0; row < db_rows_count(rows); row++) {
            oldest_us = MIN(oldest_us, db_rows_int(rows, row, FOUND_PLACE));
            if (db_rows_int(rows, row, FOUND_PLACE) >= search->since_us)
                count_erased(search, rows, row);
        }
    }
    *reached_us = oldest_us == NEVER ? 0 : oldest_us;
    return true;
}

/* Idempotency keys have no index, so entries are read from the newest back, until none is missing. */
static bool search_backwards(Db *db, KeySearch *search, GError **error)
{
    LeaseRow sequencer;
    if (!lease_read(db, LEASE_SEQUENCER, 0, &sequencer, error))
        return false;
    int64_t reached_us = NEVER;
    for (int64_t last_seq = sequencer.position;
         last_seq > 0 && !is_done(search) && reached_us > MAX(search->since_us - ZONE_SLACK_US, 0);
         last_seq -= PAGE_ROWS) {
        /* What lies before since_us is only a precaution, which may not cost the answer. */
        bool needed = reached_us >= search->since_us;
        if (!search_range(db, search, last_seq, &reached_us, needed ? error : NULL))
            return !needed;
    }
    return true;
}

bool key_search_run(Db *db, KeySearch *search, GError **error)
{
    if (!search_intake(db, search, error))
        return false;
    if (search->match == MATCH_IDEMPOTENCY_KEY)
        return search_backwards(db, search, error);
    return search_index(db, search, &WITH_KEYS[0], error) && search_index(db, search, &WITH_KEYS[1], error);
}

/* Only the oldest entries are ever deleted, and logged_at never falls. */
bool key_search_horizon(Db *db, int64_t *time_us, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &FIRST_KEPT, NULL, error);
    bool deleted = rows != NULL && db_rows_count(rows) > 0 && db_rows_int(rows, 0, 0) > 1;
    *time_us = deleted ? db_rows_int(rows, 0, 1) : 0;
    return rows != NULL;
}
