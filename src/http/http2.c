/* HTTP/2, through nghttp2. A stream's user data is its exchange, or NULL once that has ended. */
#include <nghttp2/nghttp2.h>
#include <string.h>

#include "http/headers.h"
#include "http/internal.h"

#define MAX_REFUSALS 20
#define RECEIVE_WINDOW_BYTES MIB

typedef struct {
    nghttp2_session *http2;
    Connection *connection;
    bool greeted; /* the service's settings have come */
    bool broken;
} Session;

static void abandon(void *data, Exchange *exchange)
{
    Session *session = data;
    nghttp2_session_set_stream_user_data(session->http2, exchange->stream_id, NULL);
    nghttp2_submit_rst_stream(session->http2, NGHTTP2_FLAG_NONE, exchange->stream_id, NGHTTP2_CANCEL);
}

/* NULL if the exchange has ended, before or for this. */
static Exchange *count_received(Session *session, int32_t stream_id, size_t bytes)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(session->http2, stream_id);
    if (exchange == NULL || exchange_count(exchange, bytes))
        return exchange;
    abandon(session, exchange);
    exchange_end(exchange, CAUSE_BAD_ANSWER, NULL);
    return NULL;
}

/* nghttp2 ends both name and value with a NUL. */
static int take_header(G_GNUC_UNUSED nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                       size_t name_length, const uint8_t *value, size_t value_length, G_GNUC_UNUSED uint8_t flags,
                       void *session)
{
    Exchange *exchange = count_received(session, frame->hd.stream_id, name_length + value_length);
    if (exchange != NULL && strcmp((const char *)name, ":status") == 0) {
        int status = (int)g_ascii_strtoll((const char *)value, NULL, 10);
        exchange->answer.status = status >= 200 ? status : 0;
    } else if (exchange != NULL && strcmp((const char *)name, "retry-after") == 0) {
        exchange->answer.retry_after_us = http_retry_after_us((const char *)value, g_get_real_time());
    }
    return 0;
}

static int take_body(G_GNUC_UNUSED nghttp2_session *http2, G_GNUC_UNUSED uint8_t flags, int32_t stream_id,
                     const uint8_t *piece, size_t length, void *session)
{
    Exchange *exchange = count_received(session, stream_id, length);
    if (exchange != NULL)
        exchange_keep_body(exchange, (const char *)piece, length);
    return 0;
}

static int take_frame(nghttp2_session *http2, const nghttp2_frame *frame, void *data)
{
    Session *session = data;
    session->greeted |= frame->hd.type == NGHTTP2_SETTINGS;
    if ((frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) ||
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0)
        return 0;
    Exchange *exchange = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (exchange == NULL)
        return 0;
    exchange->complete = exchange->answer.status != 0;
    if (exchange_is_refused(exchange) && !nghttp2_session_get_stream_local_close(http2, frame->hd.stream_id)) {
        abandon(session, exchange);
        exchange_end(exchange, NULL, NULL);
    }
    return 0;
}

static int end_stream(nghttp2_session *http2, int32_t stream_id, uint32_t code, G_GNUC_UNUSED void *session)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (exchange == NULL)
        return 0;
    /* A service that retires a connection refuses the streams that it has not begun, so that they go on another. */
    if (code == NGHTTP2_REFUSED_STREAM && exchange->received_bytes == 0 && exchange->refusals++ < MAX_REFUSALS)
        exchange_queue(exchange);
    else
        exchange_end(exchange, "stream reset", nghttp2_http2_strerror(code));
    return 0;
}

static ssize_t give_body(nghttp2_session *http2, int32_t stream_id, uint8_t *buffer, size_t room, uint32_t *flags,
                         G_GNUC_UNUSED nghttp2_data_source *source, G_GNUC_UNUSED void *session)
{
    Exchange *exchange = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (exchange == NULL)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Bytes piece = exchange_next_body(exchange, room);
    memcpy(buffer, piece.data, piece.length);
    if (exchange->body_offset == exchange->body_bytes)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)piece.length;
}

static void *open_session(Connection *connection)
{
    static const nghttp2_settings_entry SETTINGS[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, RECEIVE_WINDOW_BYTES},
    };
    Session *session = g_new0(Session, 1);
    session->connection = connection;
    nghttp2_session_callbacks *callbacks = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        g_error("out of memory while connecting");
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_body);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, take_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, end_stream);
    if (nghttp2_session_client_new(&session->http2, callbacks, session) != 0)
        g_error("out of memory while connecting");
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session->http2, NGHTTP2_FLAG_NONE, SETTINGS, G_N_ELEMENTS(SETTINGS));
    nghttp2_session_set_local_window_size(session->http2, NGHTTP2_FLAG_NONE, 0, RECEIVE_WINDOW_BYTES);
    return session;
}

static void close_session(void *data)
{
    nghttp2_session_del(((Session *)data)->http2);
    g_free(data);
}

static ConnectionState state(void *data)
{
    const Session *session = data;
    nghttp2_session *http2 = session->http2;
    unsigned streams = session->connection->exchanges;
    if (session->broken || (!nghttp2_session_want_read(http2) && !nghttp2_session_want_write(http2)))
        return CONNECTION_SPENT;
    if (!nghttp2_session_check_request_allowed(http2))
        return streams == 0 ? CONNECTION_SPENT : CONNECTION_FULL;
    if (!session->greeted)
        return CONNECTION_OPENING;
    uint32_t limit = nghttp2_session_get_remote_settings(http2, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return streams < MAX(limit, 1) ? CONNECTION_HAS_ROOM : CONNECTION_FULL;
}

static nghttp2_nv field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static void append_fields(GArray *fields, Bytes lines)
{
    for (size_t at = 0; at < lines.length;) {
        uint8_t *name = (uint8_t *)lines.data + at;
        uint8_t *colon = memchr(name, ':', lines.length - at);
        uint8_t *end = memchr(name, '\r', lines.length - at);
        nghttp2_nv next = {name, colon + 2, (size_t)(colon - name), (size_t)(end - colon - 2), NGHTTP2_NV_FLAG_NONE};
        g_array_append_val(fields, next);
        at += (size_t)(end - name) + 2;
    }
}

static void start(void *data, Exchange *exchange)
{
    Session *session = data;
    const HttpTarget *target = exchange->request.target;
    HttpNumber length = http_number(exchange->body_bytes);
    nghttp2_nv first[] = {
        field(":method", "POST"),
        field(":scheme", target->tls != NULL ? "https" : "http"),
        field(":authority", target->authority),
        field(":path", target->path),
        field("content-length", length.text),
    };
    g_autoptr(GArray) fields = g_array_sized_new(false, false, sizeof(nghttp2_nv), 24);
    g_array_append_vals(fields, first, G_N_ELEMENTS(first));
    append_fields(fields, (Bytes){target->headers->str, target->headers->len});
    append_fields(fields, exchange->request.headers);

    nghttp2_data_provider body = {.read_callback = give_body};
    exchange->sent = true;
    exchange->stream_id = nghttp2_submit_request(session->http2, NULL, &g_array_index(fields, nghttp2_nv, 0),
                                                 fields->len, exchange->body_bytes > 0 ? &body : NULL, exchange);
    session->broken |= exchange->stream_id < 0;
}

static void fill(void *data, GString *output)
{
    Session *session = data;
    while (!session->broken && output->len < WRITE_BYTES) {
        const uint8_t *frame = NULL;
        ssize_t length = nghttp2_session_mem_send(session->http2, &frame);
        session->broken = length < 0;
        if (length <= 0)
            break;
        g_string_append_len(output, (const char *)frame, length);
    }
}

static const char *receive(void *data, Bytes input)
{
    Session *session = data;
    ssize_t result = nghttp2_session_mem_recv(session->http2, (const uint8_t *)input.data, input.length);
    return result < 0 ? nghttp2_strerror((int)result) : NULL;
}

const Protocol HTTP2 = {
    .multiplexes = true,
    .open = open_session,
    .close = close_session,
    .state = state,
    .start = start,
    .abandon = abandon,
    .fill = fill,
    .receive = receive,
};
