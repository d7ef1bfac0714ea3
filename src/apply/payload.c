#include "apply/payload.h"

#include <string.h>

#include "apply/error.h"
#include "core/json_syntax.h"

static Bytes between_quotes(Bytes string)
{
    return (Bytes){string.data + 1, string.length - 2};
}

static bool has_escape(Bytes string)
{
    return memchr(string.data, '\\', string.length) != NULL;
}

Bytes payload_unquote(Bytes string, GStringChunk *storage)
{
    Bytes text = between_quotes(string);
    g_autoptr(GString) decoded = has_escape(text) ? json_decode_string(string) : NULL;
    if (decoded != NULL)
        text = (Bytes){decoded->str, decoded->len};
    return (Bytes){g_string_chunk_insert_len(storage, text.data, (gssize)text.length), text.length};
}

static int compare_names(const void *left, const void *right)
{
    const Bytes *a = left;
    const Bytes *b = right;
    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->data, b->data, a->length);
}

static bool has_twins(GArray *names)
{
    g_array_sort(names, compare_names);
    for (guint i = 1; i < names->len; i++) {
        if (compare_names(&g_array_index(names, Bytes, i - 1), &g_array_index(names, Bytes, i)) == 0)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static bool repeats_a_name(Bytes value)
{
    for (Bytes element = {0}; *value.data == '[' && json_next_element(value, &element);) {
        if (repeats_a_name(element))
            return true;
    }
    if (*value.data != '{')
        return false;
    g_autoptr(GArray) names = g_array_sized_new(false, false, sizeof(Bytes), 8);
    g_autoptr(GStringChunk) decoded = g_string_chunk_new(256);
    for (JsonMember member = {0}; json_next_member(value, &member);) {
        Bytes name = has_escape(member.name) ? payload_unquote(member.name, decoded) : between_quotes(member.name);
        g_array_append_val(names, name);
        if (repeats_a_name(member.value))
            return true;
    }
    return has_twins(names);
}

bool payload_open(Bytes text, Bytes *root, GError **error)
{
    *root = json_trim(text);
    if (!json_is_one_value(*root))
        return apply_fail(error, APPLY_ERROR_PAYLOAD, "bad payload: it is not JSON in UTF-8, nested at most %d deep",
                          JSON_SYNTAX_MAX_DEPTH);
    return !repeats_a_name(*root) ||
           apply_fail(error, APPLY_ERROR_PAYLOAD, "bad payload: a JSON object in it has the same name twice");
}

static bool is_named(Bytes written, Bytes name)
{
    g_autoptr(GString) decoded = has_escape(written) ? json_decode_string(written) : NULL;
    Bytes text = decoded != NULL ? (Bytes){decoded->str, decoded->len} : between_quotes(written);
    return compare_names(&text, &name) == 0;
}

static Bytes find_member(Bytes value, Bytes name)
{
    for (JsonMember member = {0}; *value.data == '{' && json_next_member(value, &member);) {
        if (is_named(member.name, name))
            return member.value;
    }
    return (Bytes){0};
}

static Bytes find_element(Bytes value, uint64_t index)
{
    for (Bytes element = {0}; *value.data == '[' && json_next_element(value, &element); index--) {
        if (index == 0)
            return element;
    }
    return (Bytes){0};
}

Bytes payload_find(Bytes root, char *const *path)
{
    Bytes value = root;
    for (; *path != NULL && value.data != NULL; path++) {
        const char *step = *path + 1;
        value = **path == '[' ? find_element(value, g_ascii_strtoull(step, NULL, 10))
                              : find_member(value, text_bytes(step));
    }
    return value;
}
