/* A user's SQL statement or reconcile query, in each dialect. */
#include "alert/reconcile_query.h"
#include "apply/scan.h"
#include "apply/token.h"
#include "core/error.h"
#include "fuzz.h"

static void scan(DbDialect dialect, const char *text)
{
    const char *end = text + strlen(text);
    for (const char *at = text, *before = text; at < end; before = at) {
        token_next(dialect, &at);
        g_assert(at > before && at <= end);
    }
    g_autoptr(GArray) placeholders = placeholders_new();
    g_autoptr(GError) error = NULL;
    DbUserSql statement = {0};
    bool scanned = scan_statement(dialect, text, 1, &statement, placeholders, &error);
    g_assert(scanned ? error == NULL : g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE));
    for (guint i = 0; scanned && i < placeholders->len; i++) {
        const Placeholder *placeholder = &g_array_index(placeholders, Placeholder, i);
        g_assert(strstr(text, placeholder->name) != NULL && placeholder->path[0] != NULL);
    }
    g_free(statement.sql);

    bool uses_since = false;
    g_free(reconcile_query(&(ReconcileConfig){.query = (char *)text}, dialect, DAY, 2 * DAY, &uses_since, NULL));
}

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    scan(DB_POSTGRES, text);
    scan(DB_MYSQL, text);
    scan(DB_SQLITE, text);
}
