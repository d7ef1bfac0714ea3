#include "store/queues.h"

#include <inttypes.h>

#include "store/numbers.h"

#define KEYS_PER_PAGE 20000

/* Worded so that only the queue's index can answer, whatever the planner believes about the table. */
#define QUEUE(table, key)                                                                                            \
    " FROM " table " WHERE route_id = $1 AND holds = 1 AND key_hash BETWEEN " key " AND " key " ORDER BY key_hash, " \
    "seq"
/* In a subquery, MySQL sorts a key's whole queue unless the order names key_hash too. */
#define MYSQL_QUEUE(table, key)                                                                           \
    " FROM " table " FORCE INDEX (" table "_queue) WHERE route_id = $1 AND holds = 1 AND key_hash = " key \
    " ORDER BY key_hash, seq"
#define FIRST(OF, table, key) "(SELECT seq" OF(table, key) " LIMIT 1)"
#define FIRSTS(OF) "SELECT c.k, " FIRST(OF, "outbox_retry", "c.k") ", " FIRST(OF, "outbox_dead", "c.k") " FROM "

static const DbQuery FIRST_ROWS = {
    .postgres = FIRSTS(QUEUE) "(SELECT value::BIGINT AS k FROM json_array_elements_text($2::json)) c",
    .mysql = FIRSTS(MYSQL_QUEUE) "JSON_TABLE($2, '$[*]' COLUMNS (k BIGINT PATH '$')) c",
    .sqlite = FIRSTS(QUEUE) "(SELECT value AS k FROM json_each($2)) c"};
static const DbQuery MAKE_DUE = {
    "UPDATE outbox_retry SET due_at = {now} + $3 WHERE route_id = $1 AND seq $2 AND COALESCE(due_at, 0) = 0"};

static const DbQuery HELD_KEYS = {"SELECT key_hash FROM $2 WHERE route_id = $1 AND holds = 1 AND key_hash > $3"
                                  " ORDER BY key_hash LIMIT " G_STRINGIFY(KEYS_PER_PAGE)};
static const DbQuery HOLDING_DEAD = {"SELECT seq, key_hash FROM outbox_dead WHERE route_id = $1 AND holds = 1"
                                     " AND key_hash % $3 = $2 ORDER BY key_hash LIMIT $4"};
static const DbQuery LET_PASS = {"UPDATE outbox_dead SET holds = 0 WHERE route_id = $1 AND seq $2"};

/* A format, with the key as its first argument and the limit as its second. */
#define KEY "%1$" PRId64
#define QUEUE_START(OF)                                                                                      \
    "SELECT * FROM (SELECT key_hash, seq, size, due_at, " FIRST(OF, "outbox_dead", KEY) " AS first_dead" OF( \
        "outbox_retry", KEY) " LIMIT %2$zu) q"
static const DbQuery QUEUE_STARTS = {"$2 ORDER BY 1, 2"};

/* The hash is the pointer, which makes a million held keys cost about 25 MB. */
G_STATIC_ASSERT(sizeof(void *) >= sizeof(int64_t));

GHashTable *key_set_new(void)
{
    return g_hash_table_new(NULL, NULL);
}

void key_set_add(GHashTable *set, int64_t key_hash)
{
    g_hash_table_add(set, GSIZE_TO_POINTER(key_hash));
}

void key_set_remove(GHashTable *set, int64_t key_hash)
{
    g_hash_table_remove(set, GSIZE_TO_POINTER(key_hash));
}

bool key_set_contains(GHashTable *set, int64_t key_hash)
{
    return g_hash_table_contains(set, GSIZE_TO_POINTER(key_hash));
}

GHashTable *queues_load_keys(Db *db, int64_t route_id, int64_t shard, int64_t shards, GError **error)
{
    /* In this order, a row that is replayed meanwhile is still seen. */
    static const char *const TABLES[] = {"outbox_dead", "outbox_retry"};
    g_autoptr(GHashTable) keys = key_set_new();
    for (size_t table = 0; table < G_N_ELEMENTS(TABLES); table++) {
        int64_t key_hash = -1;
        for (size_t count = KEYS_PER_PAGE; count == KEYS_PER_PAGE;) {
            g_autoptr(DbRows) rows =
                db_run(db, &HELD_KEYS, DB_ARGS(db_int(route_id), db_sql(TABLES[table]), db_int(key_hash)), error);
            if (rows == NULL)
                return NULL;
            count = db_rows_count(rows);
            for (size_t row = 0; row < count; row++) {
                key_hash = db_rows_int(rows, row, 0);
                if (key_hash % shards == shard)
                    key_set_add(keys, key_hash);
            }
        }
    }
    return g_steal_pointer(&keys);
}

static char *distinct_as_json(const GArray *key_hashes)
{
    g_autoptr(GHashTable) seen = key_set_new();
    GString *json = g_string_new(NULL);
    for (guint i = 0; i < key_hashes->len; i++) {
        int64_t key_hash = numbers_at(key_hashes, i);
        if (!key_set_contains(seen, key_hash))
            g_string_append_printf(json, "%c%" PRId64, i == 0 ? '[' : ',', key_hash);
        key_set_add(seen, key_hash);
    }
    return g_string_free(g_string_append_c(json, ']'), false);
}

static int64_t change_seqs(Db *db, const DbQuery *query, int64_t route_id, GArray *seqs, int64_t delay_us,
                           GError **error)
{
    if (seqs->len == 0)
        return 0;
    numbers_sort(seqs);
    g_autofree char *these = numbers_condition(seqs);
    return db_change(db, query, DB_ARGS(db_int(route_id), db_sql(these), db_int(delay_us)), error);
}

static int64_t advance(Db *db, int64_t route_id, const GArray *key_hashes, int64_t delay_us, GArray *emptied,
                       GError **error)
{
    if (key_hashes->len == 0)
        return 0;
    g_autofree char *json = distinct_as_json(key_hashes);
    g_autoptr(DbRows) rows = db_run(db, &FIRST_ROWS, DB_ARGS(db_int(route_id), db_text(json)), error);
    if (rows == NULL)
        return -1;
    g_autoptr(GArray) firsts = numbers_new();
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        int64_t pending = db_rows_int(rows, row, 1);
        int64_t dead = db_rows_int(rows, row, 2);
        if (pending != 0 && (dead == 0 || pending < dead))
            numbers_add(firsts, pending);
        else if (dead == 0 && emptied != NULL)
            numbers_add(emptied, db_rows_int(rows, row, 0));
    }
    return change_seqs(db, &MAKE_DUE, route_id, firsts, delay_us, error);
}

int64_t queues_advance(Db *db, int64_t route_id, const GArray *key_hashes, GArray *emptied, GError **error)
{
    return advance(db, route_id, key_hashes, 0, emptied, error);
}

int64_t queues_advance_in(Db *db, int64_t route_id, const GArray *key_hashes, int64_t delay_us, GError **error)
{
    return advance(db, route_id, key_hashes, delay_us, NULL, error);
}

bool queues_first(Db *db, int64_t route_id, int64_t key_hash, int64_t *seq, GError **error)
{
    g_autofree char *json = g_strdup_printf("[%" PRId64 "]", key_hash);
    g_autoptr(DbRows) rows = db_run(db, &FIRST_ROWS, DB_ARGS(db_int(route_id), db_text(json)), error);
    *seq = NEVER;
    for (size_t column = 1; rows != NULL && column <= 2; column++) {
        if (!db_rows_is_null(rows, 0, column))
            *seq = MIN(*seq, db_rows_int(rows, 0, column));
    }
    return rows != NULL;
}

int64_t queues_pass_dead(Db *db, int64_t route_id, int64_t shard, int64_t shards, size_t max_rows, GError **error)
{
    g_autoptr(DbRows) rows = db_run(
        db, &HOLDING_DEAD, DB_ARGS(db_int(route_id), db_int(shard), db_int(shards), db_int((int64_t)max_rows)), error);
    if (rows == NULL)
        return -1;
    g_autoptr(GArray) seqs = numbers_of_column(rows, 0);
    g_autoptr(GArray) key_hashes = numbers_of_column(rows, 1);
    if (change_seqs(db, &LET_PASS, route_id, seqs, 0, error) < 0 ||
        queues_advance(db, route_id, key_hashes, NULL, error) < 0)
        return -1;
    return seqs->len;
}

DbRows *queues_read(Db *db, int64_t route_id, const GArray *key_hashes, size_t rows_per_key, GError **error)
{
    bool mysql = db_traits(db)->dialect == DB_MYSQL;
    g_autoptr(GString) sql = g_string_new(NULL);
    for (guint i = 0; i < key_hashes->len; i++) {
        g_string_append(sql, i > 0 ? " UNION ALL " : "");
        g_string_append_printf(sql, mysql ? QUEUE_START(MYSQL_QUEUE) : QUEUE_START(QUEUE), numbers_at(key_hashes, i),
                               rows_per_key);
    }
    return db_run(db, &QUEUE_STARTS, DB_ARGS(db_int(route_id), db_sql(sql->str)), error);
}
