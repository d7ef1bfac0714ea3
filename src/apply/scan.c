#include "apply/scan.h"

#include <string.h>

#include "apply/token.h"
#include "apply/use.h"
#include "core/error.h"

#define refuse(error, ...) outbox_fail(error, OUTBOX_ERROR_USAGE, __VA_ARGS__)

typedef struct {
    DbDialect dialect;
    GString *sql;
    size_t code_length; /* of sql, without the comments and spaces at its end */
    GArray *placeholders;
    Uses *uses;
    size_t count;
    GPtrArray *words; /* in upper case */
    Bytes previous;   /* the last token that was not space */
    bool after_placeholder;
    int brackets;
    bool ended;
} Scan;

static void placeholder_clear(void *data)
{
    Placeholder *placeholder = data;
    g_free(placeholder->name);
    g_strfreev(placeholder->path);
}

GArray *placeholders_new(void)
{
    GArray *placeholders = g_array_new(false, false, sizeof(Placeholder));
    g_array_set_clear_func(placeholders, placeholder_clear);
    return placeholders;
}

/* Reads `word` or "any text" into a step. Returns its end, or NULL if there is none. */
static const char *read_member(const char *at, char kind, GPtrArray *path)
{
    bool quoted = *at == '"';
    const char *end = quoted ? strchr(at + 1, '"') : at;
    while (!quoted && token_is_word_byte(*end))
        end++;
    if (end == NULL || end == at || g_ascii_isdigit(*at))
        return NULL;
    g_ptr_array_add(path, g_strdup_printf("%c%.*s", kind, (int)(end - at - quoted), at + quoted));
    return end + quoted;
}

static const char *read_step(const char *at, GPtrArray *path)
{
    if (*at == '.')
        return read_member(at + 1, '.', path);
    size_t digits = *at == '[' ? strspn(at + 1, G_CSET_DIGITS) : 0;
    if (digits == 0 || at[digits + 1] != ']')
        return NULL;
    g_ptr_array_add(path, g_strndup(at, digits + 1));
    return at + digits + 2;
}

/* As in a[1:n], where a value comes before the colon. */
static bool is_slice(const Scan *scan)
{
    if (scan->brackets <= 0)
        return false;
    char last = scan->previous.data[scan->previous.length - 1];
    bool touches = scan->sql->len == scan->code_length;
    return scan->after_placeholder || g_ascii_isdigit(last) || strchr(")]", last) != NULL ||
           (touches && (token_is_word_byte(last) || last == '"'));
}

/* `at` follows a colon. Returns the end of the name, or NULL if there is none. */
static const char *take_placeholder(Scan *scan, const char *at)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new_null_terminated(0, g_free, true);
    const char *end = *at == '@' ? read_member(at + 1, '@', path) : read_member(at, '.', path);
    if (end == NULL)
        return NULL;
    for (const char *next = NULL; (next = read_step(end, path)) != NULL;)
        end = next;
    Placeholder placeholder = {g_strndup(at, (size_t)(end - at)), (char **)g_ptr_array_steal(path, NULL)};
    g_array_append_val(scan->placeholders, placeholder);
    scan->count++;
    /* For a lone argument of ABS and its like, PostgreSQL would infer floating point. */
    bool needs_type = uses_opened_calculation(scan->uses) && end[strspn(end, " \t\r\n")] == ')';
    /* Each has a number of its own, so that PostgreSQL infers a type for each. */
    if (scan->dialect == DB_POSTGRES)
        g_string_append_printf(scan->sql, " $%zu%s ", scan->count, needs_type ? "::numeric" : "");
    else
        g_string_append(scan->sql, " ? ");
    return end;
}

static bool is_servers_placeholder(DbDialect dialect, const char *sign)
{
    if (dialect == DB_POSTGRES)
        return *sign == '$' && g_ascii_isdigit(sign[1]);
    return *sign == '?' || (dialect == DB_SQLITE && strchr("$@#:", *sign) != NULL);
}

static bool take_token(Scan *scan, const char **at, GError **error)
{
    const char *start = *at;
    TokenKind kind = token_next(scan->dialect, at);
    Bytes token = {start, (size_t)(*at - start)};
    if (kind == TOKEN_UNCLOSED)
        return refuse(error, "a string, quoted name or comment is not closed");
    if (scan->dialect == DB_MYSQL && (g_str_has_prefix(start, "/*!") || g_str_has_prefix(start, "/*M!")))
        return refuse(error, "it has a comment that the server would run\nhint: write that SQL without the comment");
    if (kind == TOKEN_SPACE) {
        g_string_append_len(scan->sql, token.data, (gssize)token.length);
        return true;
    }
    if (token_is(token, ";"))
        return scan->ended = true;
    if (scan->ended)
        return refuse(error, "it is more than one statement\nhint: give each its own \"run\"");

    const char *name_end = token_is(token, ":") && !is_slice(scan) ? take_placeholder(scan, *at) : NULL;
    if (name_end != NULL)
        *at = name_end;
    else if (kind == TOKEN_SIGN && is_servers_placeholder(scan->dialect, start))
        return refuse(error, "%c starts a parameter that nothing binds\nhint: name a field, as in :amount", *start);
    else
        g_string_append_len(scan->sql, token.data, (gssize)token.length);
    if (kind == TOKEN_WORD)
        g_ptr_array_add(scan->words, g_ascii_strup(token.data, (gssize)token.length));
    uses_take(scan->uses, token);
    scan->after_placeholder = name_end != NULL;
    scan->brackets += token_is(token, "[") - token_is(token, "]");
    scan->previous = token;
    scan->code_length = scan->sql->len;
    return true;
}

/* `second` may be NULL. */
static bool has_words(const Scan *scan, const char *first, const char *second)
{
    for (char **word = (char **)scan->words->pdata; *word != NULL; word++) {
        if (g_str_equal(*word, first) && (second == NULL || g_strcmp0(word[1], second) == 0))
            return true;
    }
    return false;
}

static bool check_verb(const Scan *scan, DbUserSql *statement, GError **error)
{
    static const char *const WRITES[] = {"INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", NULL};
    static const char *const OTHERS[] = {"SELECT", "WITH", "VALUES", "CALL", NULL};
    const char *verb = scan->words->len > 0 ? scan->words->pdata[0] : "";
    if (!g_strv_contains(WRITES, verb) && !g_strv_contains(OTHERS, verb))
        return refuse(error, "it must start with INSERT, UPDATE, DELETE, REPLACE, MERGE, SELECT, WITH, VALUES or CALL\n"
                             "hint: outboxd begins and ends the transaction, and keeps nothing in the session");
    bool counts = statement->expect_rows != DB_ANY_ROWS;
    if (g_str_equal(verb, "CALL") && scan->dialect == DB_MYSQL)
        return refuse(error, "a MySQL procedure could commit half a batch\nhint: use a function, as in SELECT f(:x)");
    if (g_str_equal(verb, "CALL") && counts)
        return refuse(error, "CALL matches no rows\nhint: leave out expect_rows");
    if (scan->dialect == DB_MYSQL && counts && (g_str_equal(verb, "REPLACE") || has_words(scan, "DUPLICATE", "KEY")))
        return refuse(error, "MySQL counts a row twice when REPLACE or ON DUPLICATE KEY UPDATE changes it\n"
                             "hint: leave out expect_rows");
    statement->only_writes = g_strv_contains(WRITES, verb) && !has_words(scan, "RETURNING", NULL);
    return true;
}

bool scan_statement(DbDialect dialect, const char *text, int64_t expect_rows, DbUserSql *statement,
                    GArray *placeholders, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(1, g_free, true);
    g_autoptr(Uses) uses = uses_new(dialect, placeholders);
    Scan scan = {dialect, sql, .placeholders = placeholders, .uses = uses, .words = words};
    for (const char *at = text; *at != '\0';) {
        if (!take_token(&scan, &at, error))
            return false;
    }
    *statement = (DbUserSql){.parameter_count = scan.count, .expect_rows = expect_rows};
    if (!check_verb(&scan, statement, error))
        return false;
    statement->sql = g_strndup(sql->str, scan.code_length);
    return true;
}
