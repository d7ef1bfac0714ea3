/* A socket, with or without TLS, from dialling to closing. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "http/dial.h"
#include "http/tls.h"

#define READ_BYTES (16 * KIB) /* a whole TLS record, so that OpenSSL holds nothing that epoll cannot see */
#define READS_PER_TURN 64
#define WRITES_PER_TURN 16 /* then other connections get theirs */
#define USUAL_OUTPUT_BYTES 1000

/* Returns whether to go on once the socket has room. */
static bool write_output(Connection *connection)
{
    if (connection->output == NULL)
        connection->output = g_string_sized_new(USUAL_OUTPUT_BYTES);
    GString *output = connection->output;
    for (unsigned writes = 0; writes < WRITES_PER_TURN; writes++) {
        if (connection->written_bytes == output->len) {
            connection->written_bytes = 0;
            connection->protocol->fill(connection->session, g_string_truncate(output, 0));
            if (output->len == 0)
                return false;
        }
        ssize_t count = tls_write(connection->tls, connection->watch.fd, output->str + connection->written_bytes,
                                  output->len - connection->written_bytes);
        if (count < 0 && errno == EAGAIN)
            return connection->tls == NULL || SSL_want_write(connection->tls);
        if (count <= 0) {
            /* An answer may have come before the service hung up, so it is left to reading to end the connection. */
            connection->cannot_write = true;
            return false;
        }
        connection->written_bytes += (size_t)count;
    }
    return true;
}

static void file_under(Connection *connection, GQueue *queue)
{
    if (connection->queue == queue)
        return;
    if (connection->queue != NULL)
        g_queue_unlink(connection->queue, &connection->queue_link);
    if (queue != NULL)
        g_queue_push_head_link(queue, &connection->queue_link);
    connection->queue = queue;
}

void connection_settle(Connection *connection)
{
    HttpPool *pool = connection->pool;
    bool more = !connection->cannot_write && write_output(connection);
    ConnectionState state = connection->protocol->state(connection->session);
    if (state == CONNECTION_SPENT) {
        /* Only HTTP/2 has a greeting that can go wrong. */
        bool opening = connection->queue == &pool->opening;
        connection_close(connection, CAUSE_LOST, opening ? "the service did not take up HTTP/2" : "it was shut down");
        return;
    }
    loop_watch(pool->loop, &connection->watch, EPOLLIN | (more ? EPOLLOUT : 0));
    if (connection->output != NULL && connection->output->len == 0)
        g_string_free(g_steal_pointer(&connection->output), true);
    if (state == CONNECTION_OPENING)
        return;
    if (connection->queue == &pool->opening) {
        pool->one_each = !connection->protocol->multiplexes;
        connection->since_us = loop_now(pool->loop);
    }
    file_under(connection, state == CONNECTION_HAS_ROOM && !connection->cannot_write ? &pool->available : NULL);
    if (pool->waiting.length > 0)
        loop_wake_by(pool->loop, 0);
}

/* After a read or a handshake that gave 0, or -1 with errno. */
static void close_broken(Connection *connection, ssize_t result)
{
    if (result < 0 && errno == EPROTO && connection->tls != NULL)
        connection_close(connection, CAUSE_TLS, tls_explain(connection->tls));
    else
        connection_close(connection, CAUSE_LOST, result < 0 ? g_strerror(errno) : "the service closed it");
}

/* False if that has closed the connection. */
static bool read_input(Connection *connection)
{
    char input[READ_BYTES];
    /* Answers on a shared connection may each have a TLS record of their own. Elsewhere one read takes them all. */
    unsigned reads = connection->tls != NULL && connection->protocol->multiplexes ? READS_PER_TURN : 1;
    for (; reads > 0; reads--) {
        ssize_t count = tls_read(connection->tls, connection->watch.fd, input, sizeof input);
        if (count < 0 && errno == EAGAIN)
            break;
        const char *fault =
            count >= 0 ? connection->protocol->receive(connection->session, (Bytes){input, (size_t)count}) : NULL;
        if (fault != NULL) {
            connection_close(connection, CAUSE_BAD_ANSWER, fault);
            return false;
        }
        if (count <= 0) {
            close_broken(connection, count);
            return false;
        }
    }
    return true;
}

static void transfer(Watch *watch, uint32_t events)
{
    Connection *connection = (Connection *)watch;
    if (events == EPOLLOUT || read_input(connection))
        connection_settle(connection);
}

static void begin_protocol(Connection *connection, const Protocol *protocol)
{
    connection->watch.ready = transfer;
    connection->protocol = protocol;
    connection->session = protocol->open(connection);
    connection_settle(connection);
}

static void shake_hands(Watch *watch, G_GNUC_UNUSED uint32_t events)
{
    Connection *connection = (Connection *)watch;
    ssize_t result = tls_shake_hands(connection->tls);
    if (result < 0 && errno == EAGAIN)
        loop_watch(connection->pool->loop, watch, SSL_want_write(connection->tls) ? EPOLLOUT : EPOLLIN);
    else if (result <= 0)
        close_broken(connection, result);
    else if (tls_chose_http2(connection->tls))
        begin_protocol(connection, &HTTP2);
    else if (connection->pool->target->version == HTTP_VERSION_2)
        connection_close(connection, CAUSE_NO_CONNECTION, "the service does not offer HTTP/2");
    else
        begin_protocol(connection, &HTTP1);
}

static void dialled(int fd, const char *reason, void *data)
{
    Connection *connection = data;
    const HttpTarget *target = connection->pool->target;
    connection->dial = NULL;
    connection->watch.fd = fd;
    if (fd < 0) {
        connection_close(connection, CAUSE_NO_CONNECTION, reason);
    } else if (target->tls != NULL) {
        connection->tls = tls_begin(target->tls, target->host, fd);
        shake_hands(&connection->watch, 0);
    } else {
        begin_protocol(connection, target->version == HTTP_VERSION_2 ? &HTTP2 : &HTTP1);
    }
}

void connection_open(HttpPool *pool)
{
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){
        .watch = {.fd = -1, .ready = shake_hands},
        .pool = pool,
        .link.data = connection,
        .queue_link.data = connection,
        .since_us = loop_now(pool->loop),
        .dial = dial_start(loop_dialer(pool->loop), pool->target, dialled, connection),
    };
    g_queue_push_head_link(&pool->connections, &connection->link);
    file_under(connection, &pool->opening);
}

void connection_close(Connection *connection, const char *cause, const char *detail)
{
    HttpPool *pool = connection->pool;
    bool was_opening = connection->queue == &pool->opening;
    file_under(connection, NULL);
    g_queue_unlink(&pool->connections, &connection->link);
    g_clear_pointer(&connection->dial, dial_cancel);
    if (connection->protocol != NULL)
        connection->protocol->close(connection->session);
    SSL_free(connection->tls);
    if (connection->output != NULL)
        g_string_free(connection->output, true);
    int fd = connection->watch.fd;
    loop_retire(pool->loop, &connection->watch);
    if (fd >= 0)
        close(fd);
    http_pool_note_closed(pool, connection, was_opening, cause, detail);
}
