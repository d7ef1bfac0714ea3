/* HTTP/1.1, one request at a time, read by llhttp. */
#include <llhttp.h>
#include <string.h>

#include "http/headers.h"
#include "http/internal.h"

#define RETRY_AFTER "retry-after"
#define LONGEST_RETRY_AFTER 64

typedef struct {
    llhttp_t parser;
    Exchange *exchange; /* or NULL */
    bool head_filled;
    bool all_written;
    bool spent;
    /* Either may come in pieces. */
    size_t name_length; /* of the header's name so far */
    bool name_differs;  /* from RETRY_AFTER */
    size_t value_length;
    char value[LONGEST_RETRY_AFTER + 1];
} Session;

static int take_name(llhttp_t *parser, const char *piece, size_t length)
{
    Session *session = parser->data;
    session->name_differs = session->name_differs || session->name_length + length > strlen(RETRY_AFTER) ||
                            g_ascii_strncasecmp(piece, &RETRY_AFTER[session->name_length], length) != 0;
    session->name_length += length;
    return HPE_OK;
}

static bool at_retry_after(const Session *session)
{
    return !session->name_differs && session->name_length == strlen(RETRY_AFTER);
}

static int take_value(llhttp_t *parser, const char *piece, size_t length)
{
    Session *session = parser->data;
    if (at_retry_after(session)) {
        length = MIN(length, LONGEST_RETRY_AFTER - session->value_length);
        memcpy(session->value + session->value_length, piece, length);
        session->value_length += length;
    }
    return HPE_OK;
}

static int end_header(llhttp_t *parser)
{
    Session *session = parser->data;
    if (at_retry_after(session)) {
        session->value[session->value_length] = '\0';
        session->exchange->answer.retry_after_us = http_retry_after_us(session->value, g_get_real_time());
    }
    session->name_length = session->value_length = 0;
    session->name_differs = false;
    return HPE_OK;
}

static int end_head(llhttp_t *parser)
{
    enum {
        READ_BODY,
        SKIP_BODY
    };
    Session *session = parser->data;
    int status = parser->status_code;
    if (status >= 200)
        session->exchange->answer.status = status;
    if (status >= 200 && status != 204 && status != 304)
        return READ_BODY;
    /* These have no body, whatever they claim; but if they claim one, it may follow. */
    session->spent |= parser->content_length > 0 || (parser->flags & F_TRANSFER_ENCODING) != 0;
    return SKIP_BODY;
}

static int take_body(llhttp_t *parser, const char *piece, size_t length)
{
    exchange_keep_body(((Session *)parser->data)->exchange, piece, length);
    return HPE_OK;
}

static int end_message(llhttp_t *parser)
{
    Session *session = parser->data;
    if (parser->status_code < 200)
        return HPE_OK;
    session->exchange->complete = true;
    session->spent |= !llhttp_should_keep_alive(parser);
    return HPE_PAUSED;
}

static void *open_session(G_GNUC_UNUSED Connection *connection)
{
    static const llhttp_settings_t SETTINGS = {
        .on_header_field = take_name,
        .on_header_value = take_value,
        .on_header_value_complete = end_header,
        .on_headers_complete = end_head,
        .on_body = take_body,
        .on_message_complete = end_message,
    };
    Session *session = g_new0(Session, 1);
    llhttp_init(&session->parser, HTTP_RESPONSE, &SETTINGS);
    /* Small servers end lines with a bare line feed. With one request at a time, nothing can be smuggled by that. */
    llhttp_set_lenient_headers(&session->parser, true);
    session->parser.data = session;
    return session;
}

static ConnectionState state(void *data)
{
    const Session *session = data;
    return session->exchange != NULL ? CONNECTION_FULL : session->spent ? CONNECTION_SPENT : CONNECTION_HAS_ROOM;
}

static void start(void *data, Exchange *exchange)
{
    Session *session = data;
    llhttp_reset(&session->parser);
    session->exchange = exchange;
    session->head_filled = session->all_written = false;
    exchange->sent = true;
}

static void abandon(void *data, G_GNUC_UNUSED Exchange *exchange)
{
    Session *session = data;
    session->exchange = NULL;
    session->spent = true;
}

static void end_if_over(Session *session)
{
    if (!session->exchange->complete || !(session->all_written || exchange_is_refused(session->exchange)))
        return;
    session->spent |= !session->all_written;
    exchange_end(g_steal_pointer(&session->exchange), NULL, NULL);
}

static void fill_head(const Exchange *exchange, GString *output)
{
    const HttpTarget *target = exchange->request.target;
    g_string_append(output, "POST ");
    g_string_append(output, target->path);
    g_string_append(output, " HTTP/1.1\r\nhost: ");
    g_string_append(output, target->authority);
    g_string_append(output, "\r\n");
    g_string_append_len(output, target->headers->str, (gssize)target->headers->len);
    g_string_append_len(output, exchange->request.headers.data, (gssize)exchange->request.headers.length);
    http_add_header(output, "content-length", http_number(exchange->body_bytes).text);
    g_string_append(output, "\r\n");
}

static void fill(void *data, GString *output)
{
    Session *session = data;
    if (session->exchange == NULL)
        return;
    if (!session->head_filled)
        fill_head(session->exchange, output);
    session->head_filled = true;
    while (output->len < WRITE_BYTES) {
        Bytes piece = exchange_next_body(session->exchange, WRITE_BYTES - output->len);
        if (piece.length == 0)
            break;
        g_string_append_len(output, piece.data, (gssize)piece.length);
    }
    session->all_written = output->len == 0;
    end_if_over(session);
}

static const char *receive(void *data, Bytes input)
{
    Session *session = data;
    /* What answers no request must never be taken for the answer to the next one. */
    if (session->exchange == NULL || session->exchange->complete) {
        session->spent = true;
        return NULL;
    }
    if (!exchange_count(session->exchange, input.length))
        return "too large";
    if (input.length == 0) {
        llhttp_finish(&session->parser);
    } else {
        llhttp_errno_t result = llhttp_execute(&session->parser, input.data, input.length);
        if (result != HPE_OK && result != HPE_PAUSED)
            return llhttp_get_error_reason(&session->parser);
        session->spent |= result == HPE_PAUSED && llhttp_get_error_pos(&session->parser) != input.data + input.length;
    }
    end_if_over(session);
    return NULL;
}

const Protocol HTTP1 = {
    .open = open_session,
    .close = g_free,
    .state = state,
    .start = start,
    .abandon = abandon,
    .fill = fill,
    .receive = receive,
};
