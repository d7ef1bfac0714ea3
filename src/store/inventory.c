#include "store/inventory.h"

#include <string.h>

#include "db/script.h"
#include "store/schema.h"

/* MySQL drops the connection at each refusal. */
#define MISSING_RIGHTS_SHOWN 5
#define VIEW_NEEDS_RIGHT "(MySQL error 1356)"

#define TABLE_PATTERN "CREATE TABLE IF NOT EXISTS (\\w+) \\(\\s*(\\w+)((?s).*?);\n"
#define INDEX_PATTERN "CREATE (UNIQUE |)INDEX IF NOT EXISTS (\\w+) ON (\\w+) (.+);"
#define FOLDED_INDEX_PATTERN "\n +(UNIQUE |)INDEX (\\w+) (\\(.+\\))"
#define PRIMARY_KEY_PATTERN "(?|PRIMARY KEY \\((.+?)\\)|(\\w+) [^\n]*PRIMARY KEY(?! \\())"

static const DbQuery TABLES = {
    .postgres = "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'f') AND pg_table_is_visible(oid)",
    .mysql = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()",
    .sqlite = "SELECT name FROM sqlite_schema WHERE type = 'table'",
    .may_scan = true};

/* As "table.index", with PRIMARY for a primary key. */
static const DbQuery INDEXES = {
    .postgres = "SELECT t.relname || '.' || CASE WHEN i.indisprimary THEN 'PRIMARY' ELSE c.relname END FROM pg_index i"
                " JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_class t ON t.oid = i.indrelid"
                " WHERE i.indisvalid AND t.relname LIKE 'outbox%' AND pg_table_is_visible(t.oid)",
    .mysql = "SELECT CONCAT(table_name, '.', index_name) FROM information_schema.statistics"
             " WHERE table_schema = DATABASE() AND table_name LIKE 'outbox%'"
             " /*M!100600 AND ignored = 'NO' */ /*!80000 AND is_visible = 'YES' */",
    .sqlite = "SELECT tbl_name || '.' || name FROM sqlite_schema WHERE type = 'index' UNION"
              " SELECT t.name || '.PRIMARY' FROM sqlite_schema t, pragma_table_info(t.name) c"
              " WHERE t.type = 'table' AND t.name LIKE 'outbox%' AND c.pk > 0",
    .may_scan = true};

static const DbQuery STORAGE = {
    .postgres = "SELECT c.relname, CASE WHEN c.relkind = 'f' THEN 'foreign' WHEN c.relpersistence = 'u' THEN 'unlogged'"
                " END FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'f')"
                " AND n.nspname !~ '^(pg_|information_schema$)' ORDER BY 1",
    .mysql = "SELECT t.table_name, CASE WHEN e.transactions = 'YES' THEN NULL ELSE t.engine END"
             " FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine"
             " WHERE t.table_schema = DATABASE() AND t.table_type <> 'VIEW' ORDER BY 1",
    .sqlite = "SELECT name, NULL FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 1",
    .may_scan = true};

/* As "right on table". A table that is missing is another check's business. */
static const DbQuery RIGHTS_LACKED = {
    .postgres = "SELECT r || ' on ' || relname FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) r"
                " WHERE relname LIKE 'outbox%' AND relkind IN ('r', 'p', 'v') AND pg_table_is_visible(oid)"
                " AND NOT has_table_privilege(oid, r)",
    .may_scan = true};

static Shortfall *shortfall_new(void)
{
    Shortfall *shortfall = g_new0(Shortfall, 1);
    shortfall->missing = g_ptr_array_new_with_free_func(g_free);
    shortfall->repairs = g_ptr_array_new_with_free_func(g_free);
    return shortfall;
}

void shortfall_free(Shortfall *shortfall)
{
    g_ptr_array_unref(shortfall->missing);
    g_ptr_array_unref(shortfall->repairs);
    g_free(shortfall);
}

/* The groups of each match, from 1. */
static GPtrArray *matches(const char *pattern, const char *text)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(all, g_match_info_fetch_all(match));
    return all;
}

enum {
    DEFINED_TEXT,
    DEFINED_NAME,
    DEFINED_FIRST_COLUMN,
};

static char *bare_schema(DbDialect dialect)
{
    g_autofree char *schema = schema_print(dialect);
    g_autoptr(GRegex) comment = g_regex_new(" *--.*", 0, 0, NULL);
    return g_regex_replace_literal(comment, schema, -1, 0, "", 0, NULL);
}

static GPtrArray *defined_tables(DbDialect dialect)
{
    g_autofree char *schema = bare_schema(dialect);
    return matches(TABLE_PATTERN, schema);
}

static GHashTable *name_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static GHashTable *read_names(Db *db, const DbQuery *query, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, query, NULL, error);
    GHashTable *names = rows != NULL ? name_set_new() : NULL;
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++)
        g_hash_table_add(names, g_strdup(db_rows_text(rows, row, 0)));
    return names;
}

GHashTable *inventory_own_tables(DbDialect dialect)
{
    g_autoptr(GPtrArray) tables = defined_tables(dialect);
    GHashTable *names = name_set_new();
    for (guint i = 0; i < tables->len; i++)
        g_hash_table_add(names, g_strdup(((char **)tables->pdata[i])[DEFINED_NAME]));
    return names;
}

Shortfall *inventory_tables(Db *db, GError **error)
{
    g_autoptr(GHashTable) present = read_names(db, &TABLES, error);
    if (present == NULL)
        return NULL;
    g_autoptr(GPtrArray) tables = defined_tables(db_traits(db)->dialect);
    Shortfall *shortfall = shortfall_new();
    shortfall->expected = tables->len;
    for (guint i = 0; i < tables->len; i++) {
        const char *name = ((char **)tables->pdata[i])[DEFINED_NAME];
        if (!g_hash_table_contains(present, name))
            g_ptr_array_add(shortfall->missing, g_strdup(name));
    }
    return shortfall;
}

typedef struct {
    DbDialect dialect;
    GHashTable *present;
    Shortfall *shortfall;
} IndexTally;

static bool lacks(const IndexTally *tally, const char *table, const char *index)
{
    g_autofree char *key = g_strconcat(table, ".", index, NULL);
    tally->shortfall->expected++;
    return !g_hash_table_contains(tally->present, key);
}

static void expect_index(const IndexTally *tally, const char *table, const char *unique, const char *name,
                         const char *columns)
{
    if (!lacks(tally, table, name))
        return;
    g_ptr_array_add(tally->shortfall->missing, g_strdup(name));
    g_ptr_array_add(tally->shortfall->repairs,
                    g_strdup_printf("CREATE %sINDEX %s%s ON %s %s", unique,
                                    tally->dialect == DB_POSTGRES ? "CONCURRENTLY " : "", name, table, columns));
}

static void expect_indexes_of(const IndexTally *tally, char **table, const GPtrArray *separate)
{
    const char *name = table[DEFINED_NAME];
    g_autoptr(GPtrArray) keys = matches(PRIMARY_KEY_PATTERN, strchr(table[DEFINED_TEXT], '\n'));
    if (keys->len > 0 && lacks(tally, name, "PRIMARY")) {
        g_ptr_array_add(tally->shortfall->missing, g_strconcat("the primary key of ", name, NULL));
        if (tally->dialect != DB_SQLITE)
            g_ptr_array_add(tally->shortfall->repairs,
                            g_strdup_printf("ALTER TABLE %s ADD PRIMARY KEY (%s)", name, ((char **)keys->pdata[0])[1]));
    }
    g_autoptr(GPtrArray) folded = matches(FOLDED_INDEX_PATTERN, table[DEFINED_TEXT]);
    for (guint i = 0; i < folded->len; i++) {
        char **index = folded->pdata[i];
        expect_index(tally, name, index[1], index[2], index[3]);
    }
    for (guint i = 0; i < separate->len; i++) {
        char **index = separate->pdata[i];
        if (g_str_equal(index[3], name))
            expect_index(tally, name, index[1], index[2], index[4]);
    }
}

Shortfall *inventory_indexes(Db *db, const char *table, GError **error)
{
    g_autoptr(GHashTable) present = read_names(db, &INDEXES, error);
    if (present == NULL)
        return NULL;
    IndexTally tally = {db_traits(db)->dialect, present, shortfall_new()};
    g_autofree char *schema = bare_schema(tally.dialect);
    g_autoptr(GPtrArray) tables = matches(TABLE_PATTERN, schema);
    g_autoptr(GPtrArray) separate = matches(INDEX_PATTERN, schema);
    for (guint i = 0; i < tables->len; i++) {
        char **defined = tables->pdata[i];
        if (table == NULL || g_str_equal(defined[DEFINED_NAME], table))
            expect_indexes_of(&tally, defined, separate);
    }
    return tally.shortfall;
}

static char *statement_needing(const char *right, const char *table, const GPtrArray *tables)
{
    if (g_str_equal(right, "INSERT"))
        return g_strdup_printf("INSERT INTO %s () VALUES ()", table);
    if (g_str_equal(right, "DELETE"))
        return g_strdup_printf("DELETE FROM %s", table);
    for (guint i = 0; g_str_equal(right, "UPDATE") && i < tables->len; i++) {
        char **defined = tables->pdata[i];
        if (g_str_equal(defined[DEFINED_NAME], table))
            return g_strdup_printf("UPDATE %s SET %s = NULL", table, defined[DEFINED_FIRST_COLUMN]);
    }
    return g_strdup_printf("SELECT * FROM %s", table);
}

/* MySQL's catalog leaves out what comes through roles, so the server prepares a statement, which is never run. */
static bool try_right(Db *db, const char *right, const char *table, const GPtrArray *tables, bool *lacked,
                      GError **error)
{
    g_autofree char *sql = statement_needing(right, table, tables);
    g_autoptr(GError) failure = NULL;
    db_check_statement(db, &(DbUserSql){sql}, &failure);
    *lacked = g_error_matches(failure, DB_ERROR, DB_ERROR_REFUSED) ||
              (failure != NULL && g_str_has_suffix(failure->message, VIEW_NEEDS_RIGHT));
    if (failure == NULL || *lacked || failure->code == DB_ERROR_NO_TABLE)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

Shortfall *inventory_rights(Db *db, const char *role, GError **error)
{
    DbDialect dialect = db_traits(db)->dialect;
    g_autoptr(GHashTable) lacked = dialect == DB_POSTGRES ? read_names(db, &RIGHTS_LACKED, error) : name_set_new();
    if (lacked == NULL)
        return NULL;
    g_autofree char *script = schema_print_grants(dialect);
    g_autofree char *pattern = g_strdup_printf("GRANT ([A-Z, ]+).* ON (\\w+) TO %s;", role);
    g_autoptr(GPtrArray) grants = matches(pattern, script);
    g_autoptr(GPtrArray) tables = defined_tables(dialect);
    g_autoptr(Shortfall) shortfall = shortfall_new();
    for (guint i = 0; i < grants->len && shortfall->missing->len < MISSING_RIGHTS_SHOWN; i++) {
        char **grant = grants->pdata[i];
        g_auto(GStrv) rights = g_strsplit(grant[1], ",", -1);
        for (char **right = rights; *right != NULL; right++, shortfall->expected++) {
            g_autofree char *name = g_strconcat(g_strstrip(*right), " on ", grant[2], NULL);
            bool missing = g_hash_table_contains(lacked, name);
            if (dialect == DB_MYSQL && !try_right(db, *right, grant[2], tables, &missing, error))
                return NULL;
            if (missing)
                g_ptr_array_add(shortfall->missing, g_steal_pointer(&name));
        }
    }
    return g_steal_pointer(&shortfall);
}

DbRows *inventory_storage(Db *db, GError **error)
{
    return db_run(db, &STORAGE, NULL, error);
}
