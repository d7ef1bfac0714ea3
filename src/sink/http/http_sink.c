/* Delivery by HTTP POST. */
#include <string.h>

#include "sink/http/batch.h"
#include "sink/http/judge.h"
#include "sink/http/signature.h"
#include "sink/sink_type.h"

#define USUAL_HEADER_BYTES 500

typedef struct {
    const HttpSinkConfig *config;
    HttpTarget *target;
    Format format;
    Signer *signer;
} HttpSink;

typedef struct {
    const HttpSink *http;
    Sender *sender;
    Sink *sink;
    Delivery *delivery;
    GString *headers;
    Batch *batch; /* or NULL */
} Attempt;

static bool serves(const RouteConfig *route)
{
    return route->http != NULL;
}

static void *open_sink(G_GNUC_UNUSED Senders *senders, G_GNUC_UNUSED const Config *config, const RouteConfig *route,
                       GError **error)
{
    /* A route's content-type describes the payloads, which in a batch are not the body. So the target is not told. */
    const char *content_type = NULL;
    g_autoptr(GPtrArray) headers = g_ptr_array_new();
    for (char **header = route->http->endpoint.headers; *header != NULL; header += 2) {
        if (strcmp(header[0], "content-type") == 0) {
            content_type = header[1];
        } else {
            g_ptr_array_add(headers, header[0]);
            g_ptr_array_add(headers, header[1]);
        }
    }
    g_ptr_array_add(headers, NULL);
    HttpEndpoint endpoint = route->http->endpoint;
    endpoint.headers = (char **)headers->pdata;
    HttpTarget *target = http_target_new(&endpoint, error);
    if (target == NULL)
        return NULL;

    HttpSink *http = g_new(HttpSink, 1);
    *http = (HttpSink){route->http, target, {target, content_type}, signer_new(route->http->secrets)};
    return http;
}

static void close_sink(void *state)
{
    HttpSink *http = state;
    http_target_unref(http->target);
    signer_free(http->signer);
    g_free(http);
}

static void finish(HttpAnswer *answer, void *data)
{
    Attempt *attempt = data;
    judge_answer(attempt->http->config, attempt->http->target, answer, attempt->delivery);
    http_answer_clear(answer);
    sender_finish(attempt->sender, attempt->sink, attempt->delivery);
    g_string_free(attempt->headers, true);
    g_clear_pointer(&attempt->batch, batch_free);
    g_free(attempt);
}

static void start(void *state, Sender *sender, Sink *sink, Delivery *delivery)
{
    const HttpSink *http = state;
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){http, sender, sink, delivery, g_string_sized_new(USUAL_HEADER_BYTES), NULL};

    HttpRequest request = {.target = http->target, .keep_bytes = judge_wanted_bytes(http->config)};
    const char *id = NULL;
    if (http->config->batch > 1) {
        attempt->batch = batch_new(&http->format, delivery->messages, delivery->count, attempt->headers);
        request.body = &g_array_index(attempt->batch->pieces, Bytes, 0);
        request.body_pieces = attempt->batch->pieces->len;
        id = attempt->batch->id;
    } else {
        const Message *message = delivery->messages[0];
        format_add_headers(&http->format, message, attempt->headers);
        request.body = &message->payload;
        request.body_pieces = 1;
        id = message->id;
    }
    signer_add_headers(http->signer, attempt->headers, id, g_get_real_time(), request.body, request.body_pieces);
    request.headers = (Bytes){attempt->headers->str, attempt->headers->len};
    http_loop_start(sender_loop(sender), &request, finish, attempt);
}

const SinkType HTTP_SINK = {.serves = serves, .open = open_sink, .start = start, .close = close_sink};
