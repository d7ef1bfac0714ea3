#include "store/inbox.h"

#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "db/array.h"
#include "sql/client_statements.h"

G_STATIC_ASSERT(INBOX_HASH_BYTES == OUTBOX_INBOX_HASH_BYTES); /* NOLINT */

/* PostgreSQL gets arrays; the others parse literals faster than they prepare. */
#define KEYS "CAST($2 AS TEXT[])"
#define THESE " FROM outbox_inbox WHERE consumer = $1 AND idempotency_key "
#define ON_THESE(verb)                                                  \
    {                                                                   \
        verb THESE "IN ($2)", .postgres = verb THESE "= ANY (" KEYS ")" \
    }

static const DbQuery CLAIM = {OUTBOX_INBOX_INTO "VALUES $2",
                              .postgres = OUTBOX_INBOX_INTO "SELECT $1, * FROM unnest(" KEYS ", CAST($3 AS BYTEA[]))"};
static const DbQuery LOOK_UP = ON_THESE("SELECT idempotency_key, payload_hash");
static const DbQuery DELETE = ON_THESE("DELETE");

#define ADD_TURN "INSERT INTO outbox_inbox_turn (name) VALUES ($1) "
static const DbQuery TAKE_TURN = {
    .postgres = ADD_TURN "ON CONFLICT (name) DO UPDATE SET name = $1 WHERE false",
    .mysql = ADD_TURN "ON DUPLICATE KEY UPDATE name = name",
};
#define TURN_OF_NAMING "#naming"

static const DbQuery CONSUMERS = {
    "SELECT installation, first_name, route, consumer FROM outbox_inbox_consumer ORDER BY installation, first_name",
    .may_scan = true};
enum {
    COLUMN_INSTALLATION,
    COLUMN_FIRST_NAME,
    COLUMN_ROUTE,
    COLUMN_CONSUMER,
};
static const DbQuery ADD_CONSUMER = {
    "INSERT INTO outbox_inbox_consumer (installation, first_name, route, consumer) VALUES ($1, $2, $3, $4)"};
static const DbQuery RENAME_ROUTE = {
    "UPDATE outbox_inbox_consumer SET route = $3 WHERE installation = $1 AND first_name = $2"};

static void append_literal(GString *sql, const void *bytes, size_t length)
{
    g_string_append(sql, "x'");
    text_append_hex(sql, bytes, length);
    g_string_append_c(sql, '\'');
}

static DbRows *run_for_arrays(Db *db, const DbQuery *query, Bytes consumer, const GPtrArray *entries, GError **error)
{
    g_autoptr(GString) keys = db_array_new(DB_ARG_TEXT, entries->len);
    g_autoptr(GString) hashes = db_array_new(DB_ARG_BYTES, entries->len);
    for (guint i = 0; i < entries->len; i++) {
        const InboxEntry *entry = entries->pdata[i];
        db_array_add(keys, db_text_bytes(entry->key));
        db_array_add(hashes, db_bytes((Bytes){(const char *)entry->payload_hash, INBOX_HASH_BYTES}));
    }
    return db_run(db, query, DB_ARGS(db_text_bytes(consumer), db_array(keys), db_array(hashes)), error);
}

static DbRows *run_for_entries(Db *db, const DbQuery *query, Bytes consumer, const GPtrArray *entries, GError **error)
{
    DbDialect dialect = db_traits(db)->dialect;
    if (dialect == DB_POSTGRES)
        return run_for_arrays(db, query, consumer, entries, error);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const InboxEntry *entry = entries->pdata[i];
        g_string_append(list, i > 0 ? "," : "");
        g_string_append(list, query == &CLAIM ? "($1," : "");
        append_literal(g_string_append(list, dialect == DB_SQLITE ? "CAST(" : ""), entry->key.data, entry->key.length);
        g_string_append(list, dialect == DB_SQLITE ? " AS TEXT)" : "");
        if (query == &CLAIM) {
            append_literal(g_string_append_c(list, ','), entry->payload_hash, INBOX_HASH_BYTES);
            g_string_append_c(list, ')');
        }
    }
    g_autoptr(GString) name = g_string_new(NULL);
    append_literal(name, consumer.data, consumer.length);
    return db_run(db, query,
                  DB_ARGS(dialect == DB_MYSQL ? db_sql(name->str) : db_text_bytes(consumer), db_sql(list->str)), error);
}

bool inbox_claim(Db *db, const char *consumer, const GPtrArray *entries, GError **error)
{
    g_autoptr(DbRows) nothing = run_for_entries(db, &CLAIM, db_text(consumer).bytes, entries, error);
    return nothing != NULL;
}

DbRows *inbox_look_up(Db *db, const char *consumer, const GPtrArray *entries, GError **error)
{
    return run_for_entries(db, &LOOK_UP, db_text(consumer).bytes, entries, error);
}

bool inbox_delete(Db *db, Bytes consumer, const GPtrArray *entries, GError **error)
{
    g_autoptr(DbRows) nothing = run_for_entries(db, &DELETE, consumer, entries, error);
    return nothing != NULL;
}

bool inbox_take_turn(Db *db, const char *name, GError **error)
{
    return db_traits(db)->single_writer || db_change(db, &TAKE_TURN, DB_ARGS(db_text(name)), error) >= 0;
}

typedef struct {
    const InboxRoute *route;
    char *consumer;
} Naming;

/* The first row with that text in that column, from the route's own source or from another; else SIZE_MAX. */
static size_t find_row(const DbRows *rows, const InboxRoute *route, bool own, size_t column, const char *text)
{
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if ((db_rows_int(rows, row, COLUMN_INSTALLATION) == route->installation) == own &&
            g_strcmp0(db_rows_text(rows, row, column), text) == 0)
            return row;
    }
    return SIZE_MAX;
}

/* The same route on another source gives the name. Two routes of one source share none unless the config says so. */
static char *choose_consumer(const DbRows *rows, const InboxRoute *route)
{
    if (route->consumer != NULL)
        return g_strdup(route->consumer);
    size_t twin = find_row(rows, route, false, COLUMN_ROUTE, route->renamed_from);
    if (twin == SIZE_MAX)
        twin = find_row(rows, route, false, COLUMN_ROUTE, route->name);
    GString *name = g_string_new(twin != SIZE_MAX ? db_rows_text(rows, twin, COLUMN_CONSUMER) : route->first_name);
    while (find_row(rows, route, true, COLUMN_CONSUMER, name->str) != SIZE_MAX)
        g_string_append_c(name, '+');
    return g_string_free(name, false);
}

static bool name_consumer(Db *db, void *data, GError **error)
{
    Naming *naming = data;
    const InboxRoute *route = naming->route;
    g_clear_pointer(&naming->consumer, g_free);
    g_autoptr(DbRows) rows = inbox_take_turn(db, TURN_OF_NAMING, error) ? db_run(db, &CONSUMERS, NULL, error) : NULL;
    if (rows == NULL)
        return false;
    size_t own = find_row(rows, route, true, COLUMN_FIRST_NAME, route->first_name);
    naming->consumer =
        own != SIZE_MAX ? g_strdup(db_rows_text(rows, own, COLUMN_CONSUMER)) : choose_consumer(rows, route);
    if (route->consumer != NULL && !g_str_equal(route->consumer, naming->consumer))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "the route has been consumer \"%s\" so far, and as \"%s\" a repeat would take effect again\n"
                           "hint: take out \"consumer\", or delete the route's rows in outbox_inbox_consumer",
                           naming->consumer, route->consumer);
    const DbArg *args = DB_ARGS(db_int(route->installation), db_text(route->first_name), db_text(route->name),
                                db_text(naming->consumer));
    return db_change(db, own != SIZE_MAX ? &RENAME_ROUTE : &ADD_CONSUMER, args, error) >= 0;
}

char *inbox_consumer_of(Db *db, const InboxRoute *route, GError **error)
{
    Naming naming = {route};
    if (!db_transact(db, name_consumer, &naming, error))
        g_clear_pointer(&naming.consumer, g_free);
    return naming.consumer;
}
