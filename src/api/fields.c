/* Reads a call's arguments from its path, query and body, and checks them against the endpoint's fields. */
#include <inttypes.h>
#include <string.h>

#include "api/internal.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "core/suggest.h"
#include "core/timestamp.h"

static const ApiField *fields_of(const ApiEndpoint *endpoint)
{
    static const ApiField NONE = {0};
    return endpoint->fields != NULL ? endpoint->fields : &NONE;
}

static const ApiField *field_named(const ApiEndpoint *endpoint, const char *name, size_t length)
{
    for (const ApiField *field = fields_of(endpoint); field->name != NULL; field++) {
        if (strlen(field->name) == length && memcmp(field->name, name, length) == 0)
            return field;
    }
    return NULL;
}

static size_t index_of(const ApiCall *call, const ApiField *field)
{
    g_assert(field != NULL && field - call->endpoint->fields < API_MAX_FIELDS);
    return (size_t)(field - call->endpoint->fields);
}

FieldPlace field_place(const ApiEndpoint *endpoint, const ApiField *field)
{
    for (const char *brace = endpoint->path; (brace = strchr(brace, '{')) != NULL; brace++) {
        if (field_named(endpoint, brace + 1, strcspn(brace + 1, "}")) == field)
            return FIELD_IN_PATH;
    }
    return endpoint->body != NULL || g_str_equal(endpoint->method, "GET") ? FIELD_IN_QUERY : FIELD_IN_BODY;
}

static bool fail_type(const ApiField *field, GError **error)
{
    static const char *const EXPECTED[] = {
        [API_TEXT] = "a string of UTF-8 that is not empty and has no NUL",
        [API_TEXTS] = "a list of one or more strings that are not empty",
        [API_FLAG] = "true or false",
        [API_TIME] = ("a time\nhint: write it with its zone, as in " TIMESTAMP_EXAMPLES
                      ", or from now, as in -2h; in a query, + is %2B"),
        [API_DURATION] = ("a duration\nhint: write " DURATION_EXAMPLES),
    };
    if (field->type == API_COUNT)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" must be a whole number from 1 to %" PRId64, field->name,
                           field->max);
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" must be %s", field->name, EXPECTED[field->type]);
}

static bool parse_number(const ApiField *field, const char *text, int64_t *number)
{
    switch (field->type) {
    case API_FLAG:
        *number = g_str_equal(text, "true");
        return *number != 0 || g_str_equal(text, "false");
    case API_COUNT:
        return g_ascii_string_to_signed(text, 10, 1, field->max, number, NULL);
    case API_TIME:
        return timestamp_parse_from(text, g_get_real_time(), number);
    case API_DURATION:
        return duration_parse(text, number);
    default:
        return true;
    }
}

/* Takes the text, which is NULL if it could not be decoded. */
static bool add_value(ApiCall *call, const ApiField *field, char *taken, GError **error)
{
    g_autofree char *text = taken;
    ApiValue *value = &call->values[index_of(call, field)];
    if (value->given && field->type != API_TEXTS)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" is given twice", field->name);
    if (text == NULL || text[0] == '\0' || !g_utf8_validate(text, -1, NULL) ||
        !parse_number(field, text, &value->number))
        return fail_type(field, error);
    if (field->type == API_TEXTS && !value->given)
        value->texts = g_ptr_array_new_with_free_func(g_free);
    if (field->type == API_TEXTS)
        g_ptr_array_add(value->texts, g_steal_pointer(&text));
    else
        value->text = g_steal_pointer(&text);
    value->given = true;
    return true;
}

/* A field in the wrong place is refused too: a dry_run that went unnoticed would do harm. */
static const ApiField *field_in(const ApiCall *call, FieldPlace place, const char *name, GError **error)
{
    const ApiField *found = name != NULL ? field_named(call->endpoint, name, strlen(name)) : NULL;
    if (found != NULL && field_place(call->endpoint, found) == place)
        return found;
    static const char *const PLACES[] = {"path", "query", "JSON body"};
    const char *names[API_MAX_FIELDS + 1] = {NULL};
    size_t count = 0;
    for (const ApiField *field = fields_of(call->endpoint); field->name != NULL; field++) {
        if (field_place(call->endpoint, field) == place)
            names[count++] = field->name;
    }
    name = name != NULL ? name : "...";
    g_autofree char *hint = NULL;
    if (found != NULL)
        hint = g_strdup_printf("it belongs in the %s", PLACES[field_place(call->endpoint, found)]);
    else
        hint = count > 0 ? suggest_hint(name, names) : g_strdup("this call takes none there");
    outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown argument \"%s\" in the %s\nhint: %s", suggest_shown(name),
                PLACES[place], hint);
    return NULL;
}

bool fields_read_path(ApiCall *call, const char *path, GError **error)
{
    for (const char *pattern = call->endpoint->path; *pattern != '\0';) {
        size_t length = strcspn(++path, "/");
        size_t pattern_length = strcspn(++pattern, "/");
        if (*pattern == '{' && !add_value(call, field_named(call->endpoint, pattern + 1, pattern_length - 2),
                                          g_uri_unescape_segment(path, path + length, NULL), error))
            return false;
        path += length;
        pattern += pattern_length;
    }
    return true;
}

bool fields_read_query(ApiCall *call, const char *name, const char *value, GError **error)
{
    g_autofree char *decoded = g_uri_unescape_string(name, NULL);
    const ApiField *field = field_in(call, FIELD_IN_QUERY, decoded, error);
    return field != NULL && add_value(call, field, g_uri_unescape_string(value, NULL), error);
}

/* NULL unless it is a string without a NUL. */
static char *whole_string(Bytes json)
{
    if (json.data[0] != '"')
        return NULL;
    GString *text = json_decode_string(json);
    return g_string_free(text, strlen(text->str) != text->len);
}

static bool read_member(ApiCall *call, const JsonMember *member, GError **error)
{
    g_autofree char *name = whole_string(member->name);
    const ApiField *field = field_in(call, FIELD_IN_BODY, name, error);
    if (field == NULL)
        return false;
    if (field->type == API_FLAG || field->type == API_COUNT)
        return add_value(call, field, g_strndup(member->value.data, member->value.length), error);
    if (field->type != API_TEXTS)
        return add_value(call, field, whole_string(member->value), error);
    Bytes element = {0};
    while (member->value.data[0] == '[' && json_next_element(member->value, &element)) {
        if (!add_value(call, field, whole_string(element), error))
            return false;
    }
    /* An empty list of ids must not come to mean all that the other filters match. */
    return element.data != NULL || fail_type(field, error);
}

static bool read_members(ApiCall *call, GError **error)
{
    if (call->body.data[0] != '{')
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "the body must be a JSON object");
    for (JsonMember member = {0}; json_next_member(call->body, &member);) {
        if (!read_member(call, &member, error))
            return false;
    }
    return true;
}

bool fields_read_body(ApiCall *call, GError **error)
{
    if (call->received != NULL)
        call->body = json_trim((Bytes){call->received->str, call->received->len});
    if (call->body.length == 0 && (call->received != NULL || call->endpoint->body != NULL))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "the body is empty\nhint: this call takes JSON");
    if (call->body.length > 0 && !json_is_one_value(call->body)) {
        if (!g_utf8_validate_len(call->body.data, call->body.length, NULL))
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "the body is not UTF-8 text");
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "the body is not valid JSON, or is nested more than %d deep\n"
                           "hint: send one whole value, with no comment, NaN or trailing comma",
                           JSON_SYNTAX_MAX_DEPTH);
    }
    if (call->body.length > 0 && call->endpoint->body == NULL && !read_members(call, error))
        return false;
    for (const ApiField *field = fields_of(call->endpoint); field->name != NULL; field++) {
        if (field->required && !call->values[index_of(call, field)].given)
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" is missing", field->name);
    }
    return true;
}

/* Endpoints that share a handler need not have the same fields. */
static const ApiValue *value_of(const ApiCall *call, const char *name)
{
    static const ApiValue ABSENT = {0};
    const ApiField *field = field_named(call->endpoint, name, strlen(name));
    return field != NULL ? &call->values[index_of(call, field)] : &ABSENT;
}

const char *api_text(const ApiCall *call, const char *name)
{
    return value_of(call, name)->text;
}

const GPtrArray *api_texts(const ApiCall *call, const char *name)
{
    return value_of(call, name)->texts;
}

bool api_flag(const ApiCall *call, const char *name)
{
    return value_of(call, name)->number != 0;
}

int64_t api_number(const ApiCall *call, const char *name, int64_t fallback)
{
    const ApiValue *value = value_of(call, name);
    return value->given ? value->number : fallback;
}
