/* Waits for sockets and deadlines, and keeps a pool for each target that is in use. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "http/multi.h"

#define EVENTS_PER_TURN 256

struct HttpLoop {
    int epoll;
    Watch wake;
    GPtrArray *pools;
    GHashTable *current; /* HttpTarget to the Pool that takes its new requests */
    GPtrArray *retired;  /* Watch */
    int64_t now_us;
    int64_t due_us; /* no pool needs attention before this */
};

void loop_watch(HttpLoop *loop, Watch *watch, uint32_t events)
{
    if (events == watch->events)
        return;
    /* This fails only when the kernel is out of memory, and then the request times out. */
    struct epoll_event event = {.events = events, .data.ptr = watch};
    epoll_ctl(loop->epoll, watch->events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, watch->fd, &event);
    watch->events = events;
}

void loop_retire(HttpLoop *loop, Watch *watch)
{
    if (watch->events != 0)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->fd = -1;
    g_ptr_array_add(loop->retired, watch);
}

void loop_wake_by(HttpLoop *loop, int64_t time_us)
{
    loop->due_us = MIN(loop->due_us, time_us);
}

int64_t loop_now(const HttpLoop *loop)
{
    return loop->now_us;
}

static void stop_using(Pool *pool)
{
    if (g_hash_table_lookup(pool->loop->current, pool->target) == pool)
        g_hash_table_remove(pool->loop->current, pool->target);
}

static void pool_free(void *data)
{
    Pool *pool = data;
    stop_using(pool);
    g_queue_clear_full(&pool->idle, pool->target->transport->free_idle);
    g_clear_pointer(&pool->multi, multi_free);
    http_target_unref(pool->target);
    g_free(pool);
}

static Pool *pool_for(HttpLoop *loop, HttpTarget *target)
{
    Pool *pool = g_hash_table_lookup(loop->current, target);
    if (pool == NULL) {
        pool = g_new(Pool, 1);
        *pool = (Pool){.loop = loop, .target = http_target_ref(target), .multi_due_us = NEVER};
        g_hash_table_insert(loop->current, target, pool);
        g_ptr_array_add(loop->pools, pool);
    }
    return pool;
}

/* The wake-up is edge-triggered, so its counter need not be read. */
static void woken(G_GNUC_UNUSED Watch *watch, G_GNUC_UNUSED uint32_t events)
{
}

HttpLoop *http_loop_new(void)
{
    HttpLoop *loop = g_new(HttpLoop, 1);
    *loop = (HttpLoop){
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .wake = {.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = woken},
        .pools = g_ptr_array_new_with_free_func(pool_free),
        .current = g_hash_table_new(NULL, NULL),
        .retired = g_ptr_array_new_with_free_func(g_free),
        .due_us = NEVER,
    };
    if (loop->epoll < 0 || loop->wake.fd < 0)
        g_error("cannot start an HTTP client: %s", g_strerror(errno));
    loop_watch(loop, &loop->wake, EPOLLIN | EPOLLET);
    return loop;
}

void http_loop_cancel_all(HttpLoop *loop)
{
    for (unsigned i = 0; i < loop->pools->len; i++) {
        Pool *pool = loop->pools->pdata[i];
        for (Exchange *exchange; (exchange = g_queue_peek_head(&pool->exchanges)) != NULL;) {
            pool->target->transport->abandon(exchange);
            exchange->sent = true;
            exchange->answer.status = 0;
            exchange_fail(exchange, "cancelled", NULL);
        }
    }
}

void http_loop_free(HttpLoop *loop)
{
    http_loop_cancel_all(loop);
    g_ptr_array_unref(loop->pools);
    g_hash_table_unref(loop->current);
    g_ptr_array_unref(loop->retired);
    close(loop->wake.fd);
    close(loop->epoll);
    g_free(loop);
}

void http_loop_wake(HttpLoop *loop)
{
    eventfd_write(loop->wake.fd, 1);
}

void http_loop_start(HttpLoop *loop, const HttpRequest *request, HttpDone done, void *data)
{
    Exchange *exchange = g_new(Exchange, 1);
    Pool *pool = pool_for(loop, request->target);
    pool->started_at_us = g_get_monotonic_time();
    *exchange = (Exchange){
        .link.data = exchange,
        .pool = pool,
        .request = *request,
        .done = done,
        .data = data,
        .started_at_us = pool->started_at_us,
    };
    for (size_t i = 0; i < request->body_pieces; i++)
        exchange->body_bytes += request->body[i].length;
    g_queue_push_tail_link(&pool->exchanges, &exchange->link);
    loop_wake_by(loop, pool->started_at_us + MIN(pool->target->timeout_us, IDLE_LIMIT_US));
    pool->target->transport->start(exchange);
}

static void time_out(Exchange *exchange)
{
    Pool *pool = exchange->pool;
    /* Silence on every connection may mean that they were cut on the way, so later requests get new ones. */
    if (pool->answered_at_us < exchange->started_at_us)
        stop_using(pool);
    pool->target->transport->abandon(exchange);
    g_autofree char *detail = g_strdup_printf("%s within %gs", exchange->sent ? "no whole answer" : "none made",
                                              (double)pool->target->timeout_us / SECOND);
    exchange_fail(exchange, exchange->sent ? "timed out" : CAUSE_NO_CONNECTION, detail);
}

/* Returns when the pool next needs attention; if that is not in the future, it is of no more use. */
static int64_t attend(Pool *pool, int64_t now_us)
{
    if (pool->multi_due_us <= now_us)
        multi_tick(pool->multi);
    int64_t multi_due_us = MAX(pool->multi_due_us, now_us + 1);
    for (Exchange *oldest; (oldest = g_queue_peek_head(&pool->exchanges)) != NULL;) {
        int64_t deadline_us = oldest->started_at_us + pool->target->timeout_us;
        if (deadline_us > now_us)
            return MIN(deadline_us, multi_due_us);
        time_out(oldest);
    }
    if (g_hash_table_lookup(pool->loop->current, pool->target) != pool)
        return now_us;
    return MIN(pool->started_at_us + IDLE_LIMIT_US, multi_due_us);
}

static void attend_pools(HttpLoop *loop)
{
    loop->due_us = NEVER;
    for (unsigned i = loop->pools->len; i-- > 0;) {
        int64_t due_us = attend(loop->pools->pdata[i], loop->now_us);
        if (due_us <= loop->now_us)
            g_ptr_array_remove_index_fast(loop->pools, i);
        else
            loop_wake_by(loop, due_us);
    }
}

static int wait_ms(const HttpLoop *loop)
{
    if (loop->due_us == NEVER)
        return -1;
    int64_t wait_us = loop->due_us - g_get_monotonic_time();
    return (int)((CLAMP(wait_us, 0, HOUR) + MILLISECOND - 1) / MILLISECOND);
}

void http_loop_turn(HttpLoop *loop, bool wait)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(loop->epoll, events, EVENTS_PER_TURN, wait ? wait_ms(loop) : 0);
    loop->now_us = g_get_monotonic_time();
    for (int i = 0; i < count; i++) {
        Watch *watch = events[i].data.ptr;
        if (watch->fd >= 0)
            watch->ready(watch, events[i].events);
    }
    if (loop->due_us <= loop->now_us)
        attend_pools(loop);
    g_ptr_array_set_size(loop->retired, 0);
}
