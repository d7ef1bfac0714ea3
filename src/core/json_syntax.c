#include "core/json_syntax.h"

#include <string.h>

/* Each function returns the end of what it skips, or NULL if that is not there. The closing NUL stops them all. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static const char *skip_digits(const char *at)
{
    if (!g_ascii_isdigit(*at))
        return NULL;
    while (g_ascii_isdigit(*at))
        at++;
    return at;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at != NULL && *at == '.')
        at = skip_digits(at + 1);
    if (at != NULL && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

/* The UTF-16 unit of a \u escape, or -1. */
static int read_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(at[i]);
    }
    return unit;
}

static const char *skip_escape(const char *at)
{
    if (at[1] != '\0' && strchr("\"\\/bfnrt", at[1]) != NULL)
        return at + 2;
    int unit = read_unit(at);
    if (unit < 0xd800 || unit > 0xdfff)
        return unit < 0 ? NULL : at + 6;
    int low = read_unit(at + 6);
    return unit < 0xdc00 && low >= 0xdc00 && low <= 0xdfff ? at + 12 : NULL;
}

static const char *skip_string(const char *at)
{
    if (*at++ != '"')
        return NULL;
    while (at != NULL && *at != '"') {
        if ((unsigned char)*at < ' ')
            return NULL;
        at = *at == '\\' ? skip_escape(at) : at + 1;
    }
    return at != NULL ? at + 1 : NULL;
}

static const char *skip_scalar(const char *at)
{
    static const char *const WORDS[] = {"true", "false", "null"};
    if (*at == '"')
        return skip_string(at);
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        if (strncmp(at, WORDS[i], strlen(WORDS[i])) == 0)
            return at + strlen(WORDS[i]);
    }
    return skip_number(at);
}

static const char *skip_name(const char *at)
{
    at = skip_string(at);
    if (at == NULL || *(at = skip_space(at)) != ':')
        return NULL;
    return skip_space(at + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static const char *skip_value(const char *at, unsigned depth)
{
    if (*at != '[' && *at != '{')
        return skip_scalar(at);
    if (depth == JSON_SYNTAX_MAX_DEPTH)
        return NULL;
    char closer = *at == '[' ? ']' : '}';
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;;) {
        if (closer == '}' && (at = skip_name(at)) == NULL)
            return NULL;
        if ((at = skip_value(at, depth + 1)) == NULL)
            return NULL;
        at = skip_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
        at = skip_space(at + 1);
    }
}

bool json_is_one_value(Bytes text)
{
    return skip_value(text.data, 0) == text.data + text.length && g_utf8_validate_len(text.data, text.length, NULL);
}

Bytes json_trim(Bytes text)
{
    static const char BOM[] = "\xef\xbb\xbf";
    const char *end = text.data + text.length;
    const char *start = skip_space(text.data + (strncmp(text.data, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0));
    while (end > start && end[-1] != '\0' && strchr(" \n\r\t", end[-1]) != NULL)
        end--;
    return (Bytes){start, (size_t)(end - start)};
}

bool json_next_member(Bytes object, JsonMember *member)
{
    const char *before =
        member->value.data == NULL ? object.data : skip_space(member->value.data + member->value.length);
    const char *name = *before == '}' ? before : skip_space(before + 1);
    if (*name == '}')
        return false;
    const char *value = skip_name(name);
    g_assert(value != NULL);
    member->name = (Bytes){name, (size_t)(skip_string(name) - name)};
    member->value = (Bytes){value, (size_t)(skip_value(value, 1) - value)};
    return true;
}

bool json_next_element(Bytes array, Bytes *element)
{
    const char *before = element->data == NULL ? array.data : skip_space(element->data + element->length);
    const char *value = *before == ']' ? before : skip_space(before + 1);
    if (*value == ']')
        return false;
    *element = (Bytes){value, (size_t)(skip_value(value, 1) - value)};
    return true;
}

static gunichar read_escape(const char *at)
{
    static const char LETTERS[] = "bfnrt";
    int unit = read_unit(at);
    if (unit >= 0xd800 && unit < 0xdc00)
        return (gunichar)(0x10000 + (unit - 0xd800) * 0x400 + (read_unit(at + 6) - 0xdc00));
    const char *letter = strchr(LETTERS, at[1]);
    return (gunichar)(unit >= 0 ? unit : letter != NULL ? "\b\f\n\r\t"[letter - LETTERS] : at[1]);
}

GString *json_decode_string(Bytes string)
{
    GString *text = g_string_sized_new(string.length);
    for (const char *at = string.data + 1; at != NULL && *at != '"';) {
        if (*at == '\\') {
            g_string_append_unichar(text, read_escape(at));
            at = skip_escape(at);
        } else {
            g_string_append_c(text, *at++);
        }
    }
    return text;
}

void json_append_string(GString *json, const char *text)
{
    g_string_append_c(json, '"');
    for (; *text != '\0'; text++) {
        if ((unsigned char)*text < ' ') {
            g_string_append_printf(json, "\\u%04x", (unsigned)*text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            g_string_append_c(json, '\\');
        g_string_append_c(json, *text);
    }
    g_string_append_c(json, '"');
}
