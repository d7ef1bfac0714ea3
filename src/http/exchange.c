/* What becomes of a request, whichever protocol carries it. */
#include "http/internal.h"

void http_answer_clear(HttpAnswer *answer)
{
    if (answer->body != NULL)
        g_string_free(answer->body, true);
    g_free(answer->error);
    *answer = (HttpAnswer){0};
}

bool http_answer_is_success(const HttpAnswer *answer)
{
    return answer->end == HTTP_ANSWERED && answer->status / 100 == 2;
}

char *http_answer_describe(const HttpAnswer *answer, const HttpTarget *target)
{
    if (answer->end != HTTP_ANSWERED && answer->status < 300)
        return g_strdup(answer->error);
    if (answer->status / 100 == 3)
        return g_strdup_printf("HTTP %d: redirects are not followed", answer->status);
    g_autofree char *quote =
        answer->body != NULL ? http_target_quote(target, answer->body->str, answer->body->len) : g_strdup("");
    return g_strdup_printf("HTTP %d%s%s", answer->status, quote[0] != '\0' ? ": " : "", quote);
}

bool exchange_count(Exchange *exchange, size_t bytes)
{
    exchange->received_bytes += bytes;
    return exchange->received_bytes <= HTTP_MAX_ANSWER_BYTES;
}

void exchange_keep_body(Exchange *exchange, const char *data, size_t length)
{
    HttpAnswer *answer = &exchange->answer;
    size_t room = exchange->request.keep_bytes - (answer->body != NULL ? answer->body->len : 0);
    answer->body_truncated |= length > room;
    length = MIN(length, room);
    if (answer->body != NULL)
        g_string_append_len(answer->body, data, (gssize)length);
    else if (length > 0)
        answer->body = g_string_new_len(data, (gssize)length);
}

Bytes exchange_next_body(Exchange *exchange, size_t max_bytes)
{
    size_t offset = exchange->body_offset;
    for (size_t i = 0; i < exchange->request.body_pieces; i++) {
        Bytes piece = exchange->request.body[i];
        if (offset < piece.length) {
            Bytes next = {piece.data + offset, MIN(piece.length - offset, max_bytes)};
            exchange->body_offset += next.length;
            return next;
        }
        offset -= piece.length;
    }
    return (Bytes){"", 0};
}

bool exchange_is_refused(const Exchange *exchange)
{
    return exchange->complete && exchange->answer.status >= 300;
}

static void leave_connection(Exchange *exchange)
{
    Connection *connection = g_steal_pointer(&exchange->connection);
    connection->exchanges--;
    connection->reused |= exchange->complete;
    connection->since_us = loop_now(exchange->pool->loop);
}

void exchange_queue(Exchange *exchange)
{
    if (exchange->connection != NULL)
        leave_connection(exchange);
    exchange->sent = false;
    exchange->body_offset = 0;
    g_queue_push_tail_link(&exchange->pool->waiting, &exchange->waiting_link);
    loop_wake_by(exchange->pool->loop, 0);
}

void exchange_end(Exchange *exchange, const char *cause, const char *detail)
{
    HttpPool *pool = exchange->pool;
    if (exchange->connection != NULL)
        leave_connection(exchange);
    else
        g_queue_unlink(&pool->waiting, &exchange->waiting_link);
    g_queue_unlink(&pool->exchanges, &exchange->link);
    /* The pool may now have a connection to close in time, or be of no more use. */
    if (pool->exchanges.length == 0)
        loop_wake_by(pool->loop, 0);

    HttpAnswer *answer = &exchange->answer;
    answer->end = exchange->complete ? HTTP_ANSWERED : exchange->sent ? HTTP_CUT_SHORT : HTTP_NOT_SENT;
    if (exchange->complete)
        pool->answered_at_us = loop_now(pool->loop);
    else if (exchange->received_bytes > HTTP_MAX_ANSWER_BYTES)
        answer->error = g_strdup_printf("answer too large: the limit is %zu MiB", HTTP_MAX_ANSWER_BYTES / MIB);
    else
        answer->error = g_strconcat(cause, detail != NULL ? ": " : NULL, detail, NULL);
    exchange->done(answer, exchange->data);
    g_free(exchange);
}
