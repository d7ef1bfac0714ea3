/* A payload: what passes as JSON is JSON to json-c too, and has the same parts. Any text can be quoted. */
#include <json.h>

#include "apply/payload.h"
#include "core/json_syntax.h"
#include "fuzz.h"

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static void walk(Bytes value)
{
    g_autofree char *text = fuzz_text(value);
    g_assert(json_is_one_value((Bytes){text, value.length}));
    enum json_tokener_error error = json_tokener_success;
    json_object *parsed = json_tokener_parse_verbose(text, &error);
    g_assert(error == json_tokener_success);
    if (*text == '{') {
        for (JsonMember member = {0}; json_next_member(value, &member);) {
            walk(member.name);
            walk(member.value);
        }
    } else if (*text == '[') {
        size_t count = 0;
        for (Bytes element = {0}; json_next_element(value, &element); count++)
            walk(element);
        g_assert(count == json_object_array_length(parsed));
    } else if (*text == '"') {
        g_autoptr(GString) decoded = json_decode_string(value);
        g_assert(decoded->len == (size_t)json_object_get_string_len(parsed));
        g_assert(memcmp(decoded->str, json_object_get_string(parsed), decoded->len) == 0);
    }
    json_object_put(parsed);
}

static void check_quoting(const char *text)
{
    g_autoptr(GString) quoted = g_string_new(NULL);
    json_append_string(quoted, text);
    g_assert(json_is_one_value((Bytes){quoted->str, quoted->len}) == (g_utf8_validate(text, -1, NULL) != 0));
    g_autoptr(GString) decoded = json_decode_string((Bytes){quoted->str, quoted->len});
    g_assert(g_str_equal(decoded->str, text));
}

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    check_quoting(text);
    Bytes root = {text, input.length};
    if (json_is_one_value(root))
        walk(root);
    if (payload_open(root, &root, NULL)) {
        Bytes found = payload_find(root, (char *[]){".a", "[1", ".b", NULL});
        if (found.data != NULL)
            walk(found);
    }
}
