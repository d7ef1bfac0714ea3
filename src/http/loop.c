/* Waits for sockets and deadlines, and keeps a pool for each target that is in use. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "http/dial.h"

#define EVENTS_PER_TURN 256

struct HttpLoop {
    int epoll;
    Watch wake;
    Dialer *dialer; /* made when first needed */
    GPtrArray *pools;
    GHashTable *current; /* HttpTarget to the HttpPool that takes its new requests */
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

Dialer *loop_dialer(HttpLoop *loop)
{
    if (loop->dialer == NULL)
        loop->dialer = dialer_new(loop);
    return loop->dialer;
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
        .pools = g_ptr_array_new_with_free_func((GDestroyNotify)http_pool_free),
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
    g_hash_table_remove_all(loop->current);
    g_ptr_array_set_size(loop->pools, 0);
}

void http_loop_free(HttpLoop *loop)
{
    http_loop_cancel_all(loop);
    g_clear_pointer(&loop->dialer, dialer_free);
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
    HttpPool *pool = g_hash_table_lookup(loop->current, request->target);
    if (pool == NULL || pool->suspect) {
        pool = http_pool_new(loop, request->target);
        g_hash_table_insert(loop->current, request->target, pool);
        g_ptr_array_add(loop->pools, pool);
    }
    http_pool_start(pool, request, done, data);
}

static void attend(HttpLoop *loop)
{
    loop->due_us = NEVER;
    if (loop->dialer != NULL)
        dialer_attend(loop->dialer);
    for (unsigned i = loop->pools->len; i-- > 0;) {
        HttpPool *pool = loop->pools->pdata[i];
        if (http_pool_attend(pool))
            continue;
        if (g_hash_table_lookup(loop->current, pool->target) == pool)
            g_hash_table_remove(loop->current, pool->target);
        g_ptr_array_remove_index_fast(loop->pools, i);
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
        attend(loop);
    g_ptr_array_set_size(loop->retired, 0);
}
