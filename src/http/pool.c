/* One loop's connections to one target: which request goes on which, and when either is given up. */
#include <string.h>

#include "http/dial.h"

#define IDLE_LIMIT_US (30 * SECOND) /* firewalls silently forget connections that stay idle for long */

HttpPool *http_pool_new(HttpLoop *loop, HttpTarget *target)
{
    HttpPool *pool = g_new(HttpPool, 1);
    *pool = (HttpPool){.loop = loop, .target = http_target_ref(target)};
    return pool;
}

static void give_up(Exchange *exchange, const char *cause, const char *detail)
{
    Connection *connection = exchange->connection;
    if (connection != NULL)
        connection->protocol->abandon(connection->session, exchange);
    exchange->complete = false;
    exchange_end(exchange, cause, detail);
}

void http_pool_free(HttpPool *pool)
{
    for (Exchange *exchange; (exchange = g_queue_peek_head(&pool->exchanges)) != NULL;) {
        /* Being cancelled says nothing about the service. */
        exchange->sent = true;
        exchange->answer.status = 0;
        give_up(exchange, "cancelled", NULL);
    }
    while (pool->connections.length > 0)
        connection_close(g_queue_peek_head(&pool->connections), CAUSE_LOST, NULL);
    http_target_unref(pool->target);
    g_free(pool);
}

void http_pool_start(HttpPool *pool, const HttpRequest *request, HttpDone done, void *data)
{
    Exchange *exchange = g_new(Exchange, 1);
    *exchange = (Exchange){
        .link.data = exchange,
        .waiting_link.data = exchange,
        .pool = pool,
        .request = *request,
        .done = done,
        .data = data,
        .started_at_us = g_get_monotonic_time(),
    };
    for (size_t i = 0; i < request->body_pieces; i++)
        exchange->body_bytes += request->body[i].length;
    g_queue_push_tail_link(&pool->exchanges, &exchange->link);
    exchange_queue(exchange);
}

static void close_idle(HttpPool *pool, int64_t used_before_us)
{
    for (Connection *oldest; (oldest = g_queue_peek_tail(&pool->available)) != NULL;) {
        if (oldest->exchanges > 0 || oldest->since_us >= used_before_us)
            return;
        connection_close(oldest, CAUSE_LOST, NULL);
    }
}

void http_pool_note_closed(HttpPool *pool, const Connection *connection, bool was_opening, const char *cause,
                           const char *detail)
{
    loop_wake_by(pool->loop, 0);
    bool lost = strcmp(cause, CAUSE_LOST) == 0;
    if (was_opening) {
        pool->one_each = false;
        while (pool->waiting.length > pool->opening.length && pool->available.length == 0)
            exchange_end(g_queue_peek_head(&pool->waiting), lost ? CAUSE_NO_CONNECTION : cause, detail);
    }

    /* A service may close a kept connection just as a request sets out. That is no failure of the request. */
    bool stale = false;
    for (GList *link = pool->exchanges.head; link != NULL && connection->exchanges > 0;) {
        Exchange *exchange = link->data;
        link = link->next;
        if (exchange->connection != connection)
            continue;
        if (lost && connection->reused && exchange->received_bytes == 0 && !exchange->resent) {
            stale = exchange->resent = true;
            exchange_queue(exchange);
        } else {
            exchange_end(exchange, cause, detail);
        }
    }
    if (stale)
        close_idle(pool, NEVER);
}

static void time_out(Exchange *exchange)
{
    HttpPool *pool = exchange->pool;
    Connection *connection = exchange->connection;
    /* Silence on every connection may mean that they were cut on the way, so later requests get new ones. */
    pool->suspect |= pool->answered_at_us < exchange->started_at_us;
    g_autofree char *detail = g_strdup_printf("%s within %gs", exchange->sent ? "no whole answer" : "none made",
                                              (double)pool->target->timeout_us / SECOND);
    give_up(exchange, exchange->sent ? "timed out" : CAUSE_NO_CONNECTION, detail);
    if (connection != NULL)
        connection_settle(connection);
}

static void keep_deadlines(HttpPool *pool)
{
    int64_t now_us = loop_now(pool->loop);
    int64_t expired_us = now_us - pool->target->timeout_us;
    for (Exchange *oldest; (oldest = g_queue_peek_head(&pool->exchanges)) && oldest->started_at_us <= expired_us;)
        time_out(oldest);
    for (Connection *oldest; (oldest = g_queue_peek_tail(&pool->opening)) && oldest->since_us <= expired_us;)
        connection_close(oldest, CAUSE_NO_CONNECTION, "none made in time");
    close_idle(pool, now_us - IDLE_LIMIT_US);
}

static void dispatch(HttpPool *pool)
{
    while (pool->waiting.length > 0 && pool->available.length > 0) {
        Connection *connection = g_queue_peek_head(&pool->available);
        /* A request has one second chance, and another kept connection may be closing just like the first. */
        if (((const Exchange *)g_queue_peek_head(&pool->waiting))->resent && connection->reused &&
            connection->exchanges == 0) {
            connection_close(connection, CAUSE_LOST, NULL);
            continue;
        }
        do {
            Exchange *exchange = g_queue_pop_head_link(&pool->waiting)->data;
            exchange->connection = connection;
            connection->exchanges++;
            connection->reused |= connection->since_us < exchange->started_at_us;
            connection->protocol->start(connection->session, exchange);
        } while (pool->waiting.length > 0 && connection->protocol->state(connection->session) == CONNECTION_HAS_ROOM);
        connection_settle(connection);
    }
    /*
     * The first connection goes alone: it may carry all requests, or show that there are none to be had. One at a time
     * is always allowed, so that a destination that does not answer keeps no other waiting.
     */
    while (pool->opening.length < pool->waiting.length &&
           (pool->opening.length == 0 || (pool->one_each && !dialer_is_crowded(loop_dialer(pool->loop)))))
        connection_open(pool);
}

bool http_pool_attend(HttpPool *pool)
{
    keep_deadlines(pool);
    dispatch(pool);

    const Exchange *exchange = g_queue_peek_head(&pool->exchanges);
    const Connection *opening = g_queue_peek_tail(&pool->opening);
    const Connection *idle = g_queue_peek_tail(&pool->available);
    if (exchange != NULL)
        loop_wake_by(pool->loop, exchange->started_at_us + pool->target->timeout_us);
    if (opening != NULL)
        loop_wake_by(pool->loop, opening->since_us + pool->target->timeout_us);
    if (idle != NULL && idle->exchanges == 0)
        loop_wake_by(pool->loop, idle->since_us + IDLE_LIMIT_US + 1);
    return exchange != NULL || (pool->connections.length > 0 && !pool->suspect);
}
