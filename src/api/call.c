#include <microhttpd.h>
#include <string.h>

#include "api/internal.h"
#include "core/error.h"
#include "ops/databases.h"

#define HINT "hint: "
#define STREAM_AHEAD_BYTES (256 * KIB)

ApiCall *call_new(Bell *bell, Config *config, Services *services)
{
    ApiCall *call = g_atomic_rc_box_new0(ApiCall);
    call->bell = bell_ref(bell);
    call->config = config_ref(config);
    call->services = services;
    return call;
}

ApiCall *call_ref(ApiCall *call)
{
    return g_atomic_rc_box_acquire(call);
}

static void stream_free(ApiStream *stream)
{
    g_byte_array_unref(stream->pending);
    g_cond_clear(&stream->changed);
    g_mutex_clear(&stream->lock);
    g_free(stream);
}

static void call_clear(void *data)
{
    ApiCall *call = data;
    for (ApiValue *value = call->values; value < call->values + API_MAX_FIELDS; value++) {
        g_clear_pointer(&value->text, g_free);
        g_clear_pointer(&value->texts, g_ptr_array_unref);
    }
    if (call->received != NULL)
        g_string_free(call->received, true);
    g_clear_pointer(&call->content, g_bytes_unref);
    g_clear_pointer(&call->stream, stream_free);
    config_unref(call->config);
    bell_unref(call->bell);
}

void call_unref(ApiCall *call)
{
    g_atomic_rc_box_release_full(call, call_clear);
}

void call_abandon(ApiCall *call)
{
    call->connection = NULL;
    call->should_stop = true;
    if (call->answered && call->stream != NULL) {
        g_mutex_lock(&call->stream->lock);
        g_cond_signal(&call->stream->changed);
        g_mutex_unlock(&call->stream->lock);
    }
}

const Config *api_config(const ApiCall *call)
{
    return call->config;
}

const ApiEndpoint *api_endpoint(const ApiCall *call)
{
    return call->endpoint;
}

Services *api_services(const ApiCall *call)
{
    return call->services;
}

Bytes api_body(const ApiCall *call)
{
    return call->body;
}

bool api_should_stop(const ApiCall *call)
{
    return call->should_stop;
}

void api_answer_bytes(ApiCall *call, int status, const char *media_type, GBytes *content, const char *const *headers)
{
    call->status = status;
    call->media_type = media_type;
    call->content = content;
    call->headers = headers;
    call->answered = true;
    bell_ring(call->bell, call);
}

static GBytes *json_bytes(Result *result)
{
    size_t length = 0;
    const char *text = json_object_to_json_string_length(result, JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    return g_bytes_new(text, length);
}

void api_answer(ApiCall *call, int status, Result *result)
{
    api_answer_bytes(call, status, "application/json", json_bytes(result), NULL);
}

void api_answer_printf(ApiCall *call, int status, const char *json_format, ...)
{
    va_list arguments;
    va_start(arguments, json_format);
    char *text = g_strdup_vprintf(json_format, arguments);
    va_end(arguments);
    api_answer_bytes(call, status, "application/json", g_bytes_new_take(text, strlen(text)), NULL);
}

static void answer_problem(ApiCall *call, int status, const char *message, Result *result)
{
    static const char *const CHALLENGE[] = {"WWW-Authenticate", "Bearer", NULL};
    static const char *const COME_BACK[] = {"Retry-After", "1", NULL};
    /* Where several databases failed, each error has its own hint. */
    g_autoptr(GString) detail = g_string_new(NULL);
    g_autoptr(GString) hints = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        bool is_hint = g_str_has_prefix(*line, HINT);
        GString *part = is_hint ? hints : detail;
        g_string_append_printf(part, "%s%s", part->len > 0 ? "\n" : "", *line + (is_hint ? strlen(HINT) : 0));
    }
    g_autoptr(Result) problem = json_object_new_object();
    result_set_text(problem, "type", "about:blank");
    result_set_text(problem, "title", MHD_get_reason_phrase_for((unsigned)status));
    result_set_int(problem, "status", status);
    result_set_text(problem, "detail", detail->str);
    if (hints->len > 0)
        result_set_text(problem, "hint", hints->str);
    if (result != NULL)
        json_object_object_add(problem, "result", json_object_get(result));
    const char *const *headers = status == 429 || status == 503 ? COME_BACK : NULL;
    api_answer_bytes(call, status, "application/problem+json", json_bytes(problem),
                     status == 401 ? CHALLENGE : headers);
}

void api_refuse(ApiCall *call, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    answer_problem(call, status, message, NULL);
}

static int status_of(const GError *error)
{
    if (error->domain == DB_ERROR)
        return error->code == DB_ERROR_UNAVAILABLE || error->code == DB_ERROR_CONFLICT ? 503 : 500;
    switch (error->domain == OUTBOX_ERROR ? error->code : OUTBOX_ERROR_FAILED) {
    case OUTBOX_ERROR_USAGE:
        return 400;
    case OUTBOX_ERROR_UNKNOWN_NAME:
    case OUTBOX_ERROR_MISSING:
        return 404;
    case OUTBOX_ERROR_REFUSED:
    case OUTBOX_ERROR_STALE:
        return 409;
    case OUTBOX_ERROR_INCOMPLETE:
    case OUTBOX_ERROR_BUSY:
        return 503;
    default:
        return 500;
    }
}

/* Operations name arguments as the commands do: --no-route is "no_route" here. */
static void rename_options(GString *message, const ApiField *field)
{
    for (; field != NULL && field->name != NULL; field++) {
        g_autofree char *option = g_strdelimit(g_strconcat("--", field->name, NULL), "_", '-');
        g_autofree char *with_value = g_strconcat(option, " NAME", NULL);
        g_autofree char *name = g_strdup_printf("\"%s\"", field->name);
        g_string_replace(message, with_value, name, 0);
        g_string_replace(message, option, name, 0);
    }
}

void api_fail(ApiCall *call, const GError *error)
{
    g_autoptr(GString) message = g_string_new(error->message);
    rename_options(message, call->endpoint->fields);
    answer_problem(call, status_of(error), message->str, NULL);
}

void api_answer_or_fail(ApiCall *call, Result *result, const GError *error)
{
    if (result != NULL)
        api_answer(call, 200, result);
    else
        api_fail(call, error);
    json_object_put(result);
}

void api_conclude(ApiCall *call, Result *result, const GError *error)
{
    g_autoptr(GError) failure = NULL;
    if (result == NULL || databases_succeeded(result, &failure)) {
        api_answer_or_fail(call, result, error);
        return;
    }
    answer_problem(call, status_of(failure), failure->message, result);
    json_object_put(result);
}

static ApiStream *stream_of(ApiCall *call)
{
    if (call->stream == NULL) {
        call->stream = g_new0(ApiStream, 1);
        call->stream->pending = g_byte_array_new();
        api_answer_bytes(call_ref(call), 200, call->endpoint->media_type, NULL, NULL);
    }
    return call->stream;
}

bool api_stream(ApiCall *call, const char *data, size_t length)
{
    ApiStream *stream = stream_of(call);
    g_mutex_lock(&stream->lock);
    while (stream->pending->len >= STREAM_AHEAD_BYTES && !call->should_stop)
        g_cond_wait(&stream->changed, &stream->lock);
    bool was_dry = stream->pending->len == 0;
    g_byte_array_append(stream->pending, (const uint8_t *)data, (unsigned)length);
    g_mutex_unlock(&stream->lock);
    if (was_dry)
        bell_ring(call->bell, call_ref(call));
    return !call->should_stop;
}

void api_stream_end(ApiCall *call, const GError *error)
{
    if (error != NULL && call->stream == NULL) {
        api_fail(call, error);
        return;
    }
    ApiStream *stream = stream_of(call);
    g_mutex_lock(&stream->lock);
    stream->ended = true;
    stream->broke = error != NULL;
    g_mutex_unlock(&stream->lock);
    bell_ring(call->bell, call);
}

size_t call_read_stream(ApiCall *call, char *buffer, size_t size, bool *ended)
{
    ApiStream *stream = call->stream;
    g_mutex_lock(&stream->lock);
    size = MIN(size, stream->pending->len - stream->sent);
    if (size > 0)
        memcpy(buffer, stream->pending->data + stream->sent, size);
    stream->sent += size;
    if (stream->sent == stream->pending->len) {
        g_byte_array_set_size(stream->pending, 0);
        stream->sent = 0;
        g_cond_signal(&stream->changed);
    }
    *ended = stream->ended && size == 0;
    g_mutex_unlock(&stream->lock);
    return size;
}
