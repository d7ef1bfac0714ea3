#include "config/values.h"

#include <json.h>
#include <string.h>

#include "core/base64.h"
#include "core/message.h"
#include "core/suggest.h"
#include "core/webhook.h"

bool read_http_url(Reader *reader, const Node *node, void *field)
{
    const char *url = *(char **)field = reader_text(reader, node);
    if (url == NULL)
        return false;
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (uri == NULL || (strcmp(g_uri_get_scheme(uri), "http") != 0 && strcmp(g_uri_get_scheme(uri), "https") != 0) ||
        g_uri_get_host(uri) == NULL || g_uri_get_host(uri)[0] == '\0' || strchr(url, ' ') != NULL)
        return reader_fail(reader, node,
                           "not an HTTP URL\nhint: write https://host/path or http://host:port/path, with spaces and "
                           "a password's symbols percent-encoded");
    return true;
}

static bool add_header(Reader *reader, const Node *key, const Node *value, GPtrArray *headers)
{
    char *name = reader_own(reader, g_ascii_strdown(key->text, -1), g_free);
    if (!header_name_is_valid(name))
        return reader_fail(reader, key, "the name has a character that HTTP does not allow");
    g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-'); /* some servers do not tell the two apart */
    if (header_is_reserved(dashed))
        return reader_fail(reader, key, "the header \"%s\" is set by outboxd or the transport\nhint: remove it",
                           suggest_shown(name));
    for (size_t i = 0; i < headers->len; i += 2) {
        if (strcmp(headers->pdata[i], name) == 0)
            return reader_fail(reader, key, "duplicate header \"%s\"\nhint: case does not tell names apart",
                               suggest_shown(name));
    }
    char *text = reader_text(reader, value);
    g_ptr_array_add(headers, name);
    g_ptr_array_add(headers, text);
    return text != NULL;
}

bool read_headers(Reader *reader, const Node *node, void *field)
{
    if (node->kind != NODE_MAP && !node_is_null(node))
        return reader_fail(reader, node, "expected a map of headers\nhint: write {x-api-key: \"${API_KEY}\"}");
    if ((int64_t)node_count(node) / 2 > reader->setting->max)
        return reader_fail(reader, node, "more than %" G_GINT64_FORMAT " headers", reader->setting->max);
    return read_pairs(reader, node, add_header, field);
}

static bool add_secret(Reader *reader, const Node *node, void *secrets)
{
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    GBytes *key =
        g_str_has_prefix(text, WEBHOOK_SECRET_PREFIX) ? base64_decode(text + strlen(WEBHOOK_SECRET_PREFIX)) : NULL;
    if (key != NULL)
        g_ptr_array_add(secrets, key);
    if (key == NULL || g_bytes_get_size(key) == 0)
        return reader_fail(reader, node,
                           "a secret is " WEBHOOK_SECRET_PREFIX " and then its key in base64\n"
                           "hint: make one with: echo " WEBHOOK_SECRET_PREFIX "$(openssl rand -base64 32)");
    return true;
}

bool read_secrets(Reader *reader, const Node *node, void *field)
{
    GPtrArray *secrets = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    *(GPtrArray **)field = reader_own(reader, secrets, (GDestroyNotify)g_ptr_array_unref);
    return reader_each(reader, node, add_secret, secrets);
}

bool read_json_pointer(Reader *reader, const Node *node, void *field)
{
    const char *pointer = *(char **)field = reader_text(reader, node);
    if (pointer == NULL)
        return false;
    return (pointer[0] == '/' && !g_regex_match_simple("~(?![01])", pointer, 0, 0)) ||
           reader_fail(reader, node, "not a JSON Pointer\nhint: write /code, or /result/status for a nested field");
}

bool read_json_scalar(Reader *reader, const Node *node, void *field)
{
    static const char LITERAL[] = "^(null|true|false|-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?)$";
    bool as_written = node->kind == NODE_SCALAR && strcmp(node->text, node->quoted ? "" : "null") == 0;
    const char *text = as_written ? node->text : reader_text(reader, node);
    if (text == NULL)
        return false;
    char *json = NULL;
    if (!node->quoted && g_regex_match_simple(LITERAL, text, G_REGEX_CASELESS, 0)) {
        json = g_ascii_strdown(text, -1);
    } else {
        json_object *string = json_object_new_string(text);
        json = g_strdup(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
        json_object_put(string);
    }
    *(char **)field = reader_own(reader, json, g_free);
    return true;
}
