#include "apply/token.h"

#include <string.h>

/* Each skip_ function returns the end of what starts at `at`, or NULL if it has none. */

bool token_is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

bool token_is(Bytes token, const char *text)
{
    return token.length == strlen(text) && g_ascii_strncasecmp(token.data, text, token.length) == 0;
}

static const char *skip_quoted(const char *at, bool backslash_escapes)
{
    char quote = *at++;
    for (; *at != '\0'; at++) {
        if ((*at == '\\' && backslash_escapes && at[1] != '\0') || (*at == quote && at[1] == quote))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return NULL;
}

static const char *skip_past(const char *at, const char *end)
{
    const char *found = strstr(at, end);
    return found != NULL ? found + strlen(end) : NULL;
}

static const char *skip_block_comment(const char *at, bool nests)
{
    for (unsigned depth = 0; *at != '\0';) {
        bool opens = at[0] == '/' && at[1] == '*' && (nests || depth == 0);
        bool closes = at[0] == '*' && at[1] == '/';
        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && --depth == 0)
            return at;
    }
    return NULL;
}

/* Of the $$ or $tag$ that starts here, or 0. */
static size_t dollar_tag_length(const char *at)
{
    if (at[0] != '$' || g_ascii_isdigit(at[1]))
        return 0;
    size_t length = 1;
    while (token_is_word_byte(at[length]))
        length++;
    return at[length] == '$' ? length + 1 : 0;
}

static bool starts_line_comment(DbDialect dialect, const char *at)
{
    bool dashes = at[0] == '-' && at[1] == '-';
    return dialect == DB_MYSQL ? *at == '#' || (dashes && (unsigned char)at[2] <= ' ') : dashes;
}

/* Returns `at` if nothing quoted starts there. */
static const char *skip_any_quoted(DbDialect dialect, const char *at)
{
    if (*at == '\'' || *at == '"')
        return skip_quoted(at, dialect == DB_MYSQL);
    if (dialect != DB_POSTGRES)
        return *at == '`' ? skip_quoted(at, false) : *at == '[' && dialect == DB_SQLITE ? skip_past(at, "]") : at;
    if (g_ascii_tolower(*at) == 'e' && at[1] == '\'')
        return skip_quoted(at + 1, true);
    g_autofree char *tag = g_strndup(at, dollar_tag_length(at));
    return skip_past(at + strlen(tag), tag);
}

static TokenKind end_at(const char **at, const char *end, TokenKind kind)
{
    *at = end != NULL ? end : *at + strlen(*at);
    return end != NULL ? kind : TOKEN_UNCLOSED;
}

TokenKind token_next(DbDialect dialect, const char **at)
{
    const char *start = *at;
    if (g_ascii_isspace(*start))
        return end_at(at, start + 1, TOKEN_SPACE);
    if (starts_line_comment(dialect, start))
        return end_at(at, start + strcspn(start, dialect == DB_POSTGRES ? "\r\n" : "\n"), TOKEN_SPACE);
    if (g_str_has_prefix(start, "/*"))
        return end_at(at, skip_block_comment(start, dialect == DB_POSTGRES), TOKEN_SPACE);
    const char *end = skip_any_quoted(dialect, start);
    if (end != start)
        return end_at(at, end, TOKEN_QUOTED);
    while (token_is_word_byte(*end) || (*end == '$' && (end > start || dialect == DB_MYSQL)))
        end++;
    if (end != start)
        return end_at(at, end, TOKEN_WORD);

    /* Longest first. These would otherwise pass for a placeholder, a subtraction or a comparison. */
    static const char *const SIGNS[] = {"->>", "->", "::", "<=", ">=", "<>"};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNS); i++) {
        if (g_str_has_prefix(start, SIGNS[i]))
            return end_at(at, start + strlen(SIGNS[i]), TOKEN_SIGN);
    }
    return end_at(at, start + 1, TOKEN_SIGN);
}
