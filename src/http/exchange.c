/* What becomes of a request, whichever transport carries it. */
#include "http/transport.h"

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

Bytes exchange_body_at(const Exchange *exchange, size_t offset)
{
    for (size_t i = 0; i < exchange->request.body_pieces; i++) {
        Bytes piece = exchange->request.body[i];
        if (offset < piece.length)
            return (Bytes){piece.data + offset, piece.length - offset};
        offset -= piece.length;
    }
    return (Bytes){"", 0};
}

static void report(Exchange *exchange, HttpEnd end)
{
    g_queue_unlink(&exchange->pool->exchanges, &exchange->link);
    exchange->answer.end = end;
    exchange->done(&exchange->answer, exchange->data);
    g_free(exchange);
}

void exchange_succeed(Exchange *exchange)
{
    exchange->pool->answered_at_us = loop_now(exchange->pool->loop);
    report(exchange, HTTP_ANSWERED);
}

void exchange_fail(Exchange *exchange, const char *cause, const char *detail)
{
    if (exchange->received_bytes > HTTP_MAX_ANSWER_BYTES)
        exchange->answer.error = g_strdup_printf("answer too large: the limit is %zu MiB", HTTP_MAX_ANSWER_BYTES / MIB);
    else
        exchange->answer.error = g_strconcat(cause, detail != NULL ? ": " : NULL, detail, NULL);
    report(exchange, exchange->sent ? HTTP_CUT_SHORT : HTTP_NOT_SENT);
}
