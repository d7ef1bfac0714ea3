#include "alert/reconcile_query.h"

#include <inttypes.h>

#include "apply/scan.h"
#include "apply/token.h"
#include "core/error.h"

/* As expressions, not parameters, so that each compares as the server's own clock does, in the session's zone. */
static void append_time(GString *sql, DbDialect dialect, int64_t time_us)
{
    static const char *const AROUND[][2] = {
        [DB_POSTGRES] = {"to_timestamp(", ")"},
        [DB_MYSQL] = {"FROM_UNIXTIME(", ")"},
        [DB_SQLITE] = {"strftime('%Y-%m-%d %H:%M:%f', ", ", 'unixepoch')"},
    };
    g_string_append_printf(sql, " %s%" PRId64 ".%06" PRId64 "%s ", AROUND[dialect][0], time_us / SECOND,
                           time_us % SECOND, AROUND[dialect][1]);
}

static char *with_times(const char *text, DbDialect dialect, int64_t since_us, int64_t until_us, bool *uses_since)
{
    GString *sql = g_string_new(NULL);
    for (const char *at = text; *at != '\0';) {
        const char *start = at;
        token_next(dialect, &at);
        const char *end = at;
        if (token_is((Bytes){start, (size_t)(at - start)}, ":") && *end != '\0')
            token_next(dialect, &end);
        Bytes name = {at, (size_t)(end - at)};
        bool is_number = token_is(name, "since_unix") || token_is(name, "until_unix");
        bool is_since = token_is(name, "since") || token_is(name, "since_unix");
        if (is_number) /* rounded inwards */
            g_string_append_printf(sql, " %" PRId64 " ", (is_since ? since_us + SECOND - 1 : until_us) / SECOND);
        else if (is_since || token_is(name, "until"))
            append_time(sql, dialect, is_since ? since_us : until_us);
        else
            g_string_append_len(sql, start, (end = at) - start);
        *uses_since |= is_since;
        at = end;
    }
    return g_string_free(sql, false);
}

static bool starts_as_read(DbDialect dialect, const char *at)
{
    while (*at != '\0') {
        const char *start = at;
        TokenKind kind = token_next(dialect, &at);
        Bytes token = {start, (size_t)(at - start)};
        if (kind != TOKEN_SPACE && !token_is(token, "("))
            return token_is(token, "SELECT") || token_is(token, "WITH");
    }
    return false;
}

char *reconcile_query(const ReconcileConfig *config, DbDialect dialect, int64_t since_us, int64_t until_us,
                      bool *uses_since, GError **error)
{
    *uses_since = false;
    g_autofree char *text = with_times(config->query, dialect, since_us, until_us, uses_since);
    if (!starts_as_read(dialect, text)) {
        outbox_fail(error, OUTBOX_ERROR_USAGE, "the query must start with SELECT or WITH");
        return NULL;
    }
    DbUserSql statement = {0};
    g_autoptr(GArray) placeholders = placeholders_new();
    if (!scan_statement(dialect, text, DB_ANY_ROWS, &statement, placeholders, error))
        return NULL;
    g_autofree char *sql = statement.sql;
    if (placeholders->len > 0) {
        outbox_fail(error, OUTBOX_ERROR_USAGE,
                    "nothing binds :%s\nhint: a query can use :since, :until, :since_unix and :until_unix",
                    g_array_index(placeholders, Placeholder, 0).name);
        return NULL;
    }
    int64_t limit = config->max_rows + 1;
    if (dialect == DB_POSTGRES)
        return g_strdup_printf("SELECT left(CAST(k AS TEXT), 513) FROM (%s) q (k) LIMIT %" PRId64, sql, limit);
    /* MySQL goes on with a statement whose client has gone. Each of its two kinds reads one of the comments. */
    int64_t seconds = config->timeout_us / SECOND + 2;
    if (dialect == DB_MYSQL)
        return g_strdup_printf("/*M! SET STATEMENT max_statement_time = %" PRId64 " FOR */"
                               " SELECT /*+ MAX_EXECUTION_TIME(%" PRId64 "000) */ * FROM (%s) q LIMIT %" PRId64,
                               seconds, seconds, sql, limit);
    return g_strdup_printf("SELECT * FROM (%s) LIMIT %" PRId64, sql, limit);
}
