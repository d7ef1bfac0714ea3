/* Writes the OpenAPI 3.1 file from the endpoints' declarations. */
#include <string.h>

#include "api/internal.h"

static const char FRAME[] =
    "{'openapi': '3.1.0', 'info': {'title': 'outboxd', 'version': '" OUTBOXD_VERSION "'},"
    " 'security': [{'token': []}], 'paths': {},"
    " 'components': {'securitySchemes': {'token': {'type': 'http', 'scheme': 'bearer'}}, 'responses': {}}}";
static const char PROBLEM[] = "{'type': 'string', 'title': 'string', 'status': 'integer', 'detail': 'string',"
                              " 'hint?': 'string', 'result?': 'object'}";

/* json-c reads single quotes unless it is told to be strict. */
static Result *parse(const char *text)
{
    Result *value = json_tokener_parse(text);
    g_assert(value != NULL);
    return value;
}

/* The member of that name, which is added as an empty object if there is none. */
static Result *member(Result *object, const char *key)
{
    if (json_object_object_get(object, key) == NULL)
        json_object_object_add(object, key, json_object_new_object());
    return json_object_object_get(object, key);
}

static void describe_word(Result *schema, const char *word)
{
    bool nullable = g_str_has_suffix(word, "?");
    g_autofree char *bare = g_strndup(word, strlen(word) - nullable);
    g_auto(GStrv) choices = g_strsplit(bare, "|", -1);
    if (choices[1] == NULL && !nullable) {
        if (!g_str_equal(bare, "any"))
            result_set_text(schema, "type", bare);
        return;
    }
    Result *list = result_set_list(schema, choices[1] != NULL ? "enum" : "type");
    for (char **choice = choices; *choice != NULL; choice++)
        json_object_array_add(list, result_text(*choice));
    if (nullable)
        json_object_array_add(list, choices[1] != NULL ? NULL : result_text("null"));
}

/* Requests are closed, since unknown members are refused. Answers may gain members. */
static void describe(Result *schema, Result *shape, bool closed)
{
    if (json_object_is_type(shape, json_type_string)) {
        describe_word(schema, json_object_get_string(shape));
    } else if (json_object_is_type(shape, json_type_object)) {
        result_set_text(schema, "type", "object");
        Result *required = result_set_list(schema, "required");
        json_object_iter each;
        json_object_object_foreachC(shape, each)
        {
            g_autofree char *name = g_strndup(each.key, strcspn(each.key, "?"));
            if (g_str_equal(name, each.key))
                json_object_array_add(required, result_text(name));
            describe(member(member(schema, "properties"), name), each.val, closed);
        }
        if (closed)
            result_set_bool(schema, "additionalProperties", false);
    } else if (json_object_array_length(shape) == 1) {
        result_set_text(schema, "type", "array");
        describe(member(schema, "items"), json_object_array_get_idx(shape, 0), closed);
    } else {
        Result *choices = result_set_list(schema, "anyOf");
        for (size_t i = 0; i < json_object_array_length(shape); i++)
            describe(result_add_object(choices), json_object_array_get_idx(shape, i), closed);
    }
}

static Result *content_schema(Result *holder, const char *media_type)
{
    return member(member(member(holder, "content"), media_type), "schema");
}

static void set_content(Result *holder, const char *media_type, const char *shape_text, bool closed)
{
    g_autoptr(Result) shape = parse(shape_text);
    describe(content_schema(holder, media_type), shape, closed);
}

static Result *field_schema(const ApiField *field)
{
    static const char *const SCHEMAS[] = {
        [API_TEXT] = "{'type': 'string', 'minLength': 1}",
        [API_TEXTS] = "{'type': 'array', 'minItems': 1, 'items': {'type': 'string', 'minLength': 1}}",
        [API_FLAG] = "{'type': 'boolean'}",
        [API_COUNT] = "{'type': 'integer', 'minimum': 1}",
        [API_TIME] = "{'type': 'string', 'examples': ['-2h', '2030-01-31T09:00:00Z']}",
        [API_DURATION] = "{'type': 'string', 'examples': ['1h30m']}",
    };
    Result *schema = parse(SCHEMAS[field->type]);
    if (field->type == API_COUNT)
        result_set_int(schema, "maximum", field->max);
    return schema;
}

static void add_to_list(Result *object, const char *key, Result *item)
{
    Result *list = json_object_object_get(object, key);
    json_object_array_add(list != NULL ? list : result_set_list(object, key), item);
}

static void add_member(Result *operation, const ApiField *field)
{
    Result *body = member(operation, "requestBody");
    Result *object = content_schema(body, "application/json");
    result_set_text(object, "type", "object");
    result_set_bool(object, "additionalProperties", false);
    Result *schema = field_schema(field);
    result_set_text(schema, "description", field->doc);
    json_object_object_add(member(object, "properties"), field->name, schema);
    if (field->required) {
        result_set_bool(body, "required", true);
        add_to_list(object, "required", result_text(field->name));
    }
}

static void add_parameter(Result *operation, const ApiField *field, bool in_path)
{
    Result *parameter = json_object_new_object();
    result_set_text(parameter, "name", field->name);
    result_set_text(parameter, "in", in_path ? "path" : "query");
    result_set_text(parameter, "description", field->doc);
    result_set_bool(parameter, "required", in_path || field->required);
    json_object_object_add(parameter, "schema", field_schema(field));
    add_to_list(operation, "parameters", parameter);
}

static void add_responses(Result *responses, const ApiEndpoint *endpoint)
{
    for (size_t i = 0; i == 0 || (i < G_N_ELEMENTS(endpoint->statuses) && endpoint->statuses[i] != 0); i++) {
        g_autofree char *status = g_strdup_printf("%d", MAX(endpoint->statuses[i], 200));
        Result *response = member(responses, status);
        result_set_text(response, "description", "Success.");
        if (endpoint->media_type != NULL)
            set_content(response, endpoint->media_type, "'string'", false);
        else
            set_content(response, "application/json", endpoint->answer != NULL ? endpoint->answer : "'object'", false);
    }
    result_set_text(member(responses, "4XX"), "$ref", "#/components/responses/Problem");
    result_set_text(member(responses, "5XX"), "$ref", "#/components/responses/Problem");
}

static void add_operation(Result *paths, const ApiEndpoint *endpoint)
{
    g_autofree char *method = g_ascii_strdown(endpoint->method, -1);
    Result *operation = member(member(paths, endpoint->path), method);
    result_set_text(operation, "operationId", endpoint->name);
    result_set_text(operation, "summary", endpoint->summary);
    if (endpoint->needs_no_token)
        result_set_list(operation, "security");
    for (const ApiField *field = endpoint->fields; field != NULL && field->name != NULL; field++) {
        FieldPlace place = field_place(endpoint, field);
        if (place == FIELD_IN_BODY)
            add_member(operation, field);
        else
            add_parameter(operation, field, place == FIELD_IN_PATH);
    }
    if (endpoint->body != NULL) {
        result_set_bool(member(operation, "requestBody"), "required", true);
        set_content(member(operation, "requestBody"), "application/json", endpoint->body, true);
    }
    add_responses(member(operation, "responses"), endpoint);
}

Result *openapi_document(void)
{
    Result *document = parse(FRAME);
    Result *problem = member(member(member(document, "components"), "responses"), "Problem");
    result_set_text(problem, "description", "A problem, as in RFC 9457.");
    set_content(problem, "application/problem+json", PROBLEM, false);
    for (const ApiEndpoint *const *area = API_AREAS; *area != NULL; area++) {
        for (const ApiEndpoint *endpoint = *area; endpoint->path != NULL; endpoint++) {
            if (endpoint->name != NULL)
                add_operation(member(document, "paths"), endpoint);
        }
    }
    return document;
}
