#include "rabbit/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "http/tls.h"

#define HEAD_BYTES 7 /* of a frame: type, channel and size */
#define FRAME_OVERHEAD (HEAD_BYTES + 1)
#define CONTENT_HEAD_BYTES 12   /* class, weight and body size */
#define OTHER_VERSION_FRAME 'A' /* what rabbitmq-c makes of a greeting that comes in answer to ours */
#define READ_BYTES (64 * KIB)
#define FULL_BYTES (256 * KIB)

struct Wire {
    int fd;
    SSL *tls;
    amqp_connection_state_t decoder;
    size_t frame_bytes;
    int64_t heartbeat_us; /* 0 until tuned */
    int64_t read_at_us, written_at_us;
    short write_event, read_event; /* what each waits for: TLS may have to read in order to write, and the reverse */
    GString *output;
    size_t written;
    amqp_bytes_t unread; /* in input */
    char input[READ_BYTES];
    char scratch[WIRE_MAX_FRAME_BYTES];
};

Wire *wire_new(int fd, SSL *tls)
{
    static const char GREETING[] = {'A', 'M', 'Q', 'P', 0, 0, 9, 1};
    Wire *wire = g_new0(Wire, 1);
    wire->fd = fd;
    wire->tls = tls;
    wire->decoder = amqp_new_connection();
    if (wire->decoder == NULL)
        g_error("out of memory while connecting");
    wire->frame_bytes = WIRE_MAX_FRAME_BYTES;
    wire->output = g_string_new_len(GREETING, sizeof GREETING);
    if (tls != NULL) {
        SSL_set_connect_state(tls);
        SSL_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    }
    return wire;
}

void wire_free(Wire *wire)
{
    SSL_free(wire->tls);
    close(wire->fd);
    amqp_destroy_connection(wire->decoder);
    g_string_free(wire->output, true);
    g_free(wire);
}

void wire_tune(Wire *wire, size_t frame_bytes, int64_t heartbeat_us)
{
    /* RabbitMQ passes on a publisher's header frame whole, whatever size the consumer agreed to. */
    if (amqp_tune_connection(wire->decoder, 0, 2 * WIRE_MAX_FRAME_BYTES, 0) != AMQP_STATUS_OK)
        g_error("out of memory while connecting");
    wire->frame_bytes = frame_bytes;
    wire->heartbeat_us = heartbeat_us;
}

static void store_number(char *at, size_t width, uint64_t number)
{
    for (; width > 0; number >>= 8)
        at[--width] = (char)number;
}

static void put_frame(Wire *wire, uint8_t type, amqp_channel_t channel, const char *data, size_t length)
{
    char head[HEAD_BYTES] = {(char)type};
    store_number(head + 1, 2, channel);
    store_number(head + 3, 4, length);
    g_string_append_len(wire->output, head, sizeof head);
    g_string_append_len(wire->output, data, (gssize)length);
    g_string_append_c(wire->output, (char)AMQP_FRAME_END);
}

void wire_put_method(Wire *wire, amqp_channel_t channel, amqp_method_number_t id, void *fields)
{
    store_number(wire->scratch, sizeof id, id);
    int length =
        amqp_encode_method(id, fields, (amqp_bytes_t){sizeof wire->scratch - sizeof id, wire->scratch + sizeof id});
    g_assert(length >= 0);
    put_frame(wire, AMQP_FRAME_METHOD, channel, wire->scratch, sizeof id + (size_t)length);
}

bool wire_put_message(Wire *wire, amqp_channel_t channel, amqp_basic_publish_t *publish,
                      amqp_basic_properties_t *properties, Bytes body)
{
    size_t before = wire->output->len;
    size_t room = wire->frame_bytes - FRAME_OVERHEAD;
    wire_put_method(wire, channel, AMQP_BASIC_PUBLISH_METHOD, publish);
    int length = amqp_encode_properties(AMQP_BASIC_CLASS, properties,
                                        (amqp_bytes_t){room - CONTENT_HEAD_BYTES, wire->scratch + CONTENT_HEAD_BYTES});
    if (length < 0) {
        g_string_truncate(wire->output, before);
        return false;
    }
    store_number(wire->scratch, 2, AMQP_BASIC_CLASS);
    store_number(wire->scratch + 2, 2, 0);
    store_number(wire->scratch + 4, 8, body.length);
    put_frame(wire, AMQP_FRAME_HEADER, channel, wire->scratch, CONTENT_HEAD_BYTES + (size_t)length);
    for (size_t at = 0; at < body.length; at += room)
        put_frame(wire, AMQP_FRAME_BODY, channel, body.data + at, MIN(room, body.length - at));
    return true;
}

/* What is written counts until all is, so that the buffer is bounded and never has to be moved up. */
bool wire_is_full(const Wire *wire)
{
    return wire->output->len >= FULL_BYTES;
}

static bool lose(const char *reason, GError **error)
{
    return outbox_fail(error, OUTBOX_ERROR_FAILED, "connection lost: %s", reason);
}

/* For a read or write that moved nothing: sets the event to wait for, or fails. */
static bool explain_stall(const Wire *wire, ssize_t result, short *event, GError **error)
{
    if (result == 0)
        return lose("closed by the broker", error);
    if (errno == EPROTO && wire->tls != NULL) {
        const char *reason = tls_explain(wire->tls);
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "TLS failed: %s", reason != NULL ? reason : "no reason given");
    }
    if (errno != EAGAIN)
        return lose(g_strerror(errno), error);
    if (wire->tls != NULL)
        *event = SSL_want_write(wire->tls) ? POLLOUT : POLLIN;
    return true;
}

static bool write_some(Wire *wire, GError **error)
{
    wire->write_event = POLLOUT;
    while (wire->written < wire->output->len) {
        ssize_t count =
            tls_write(wire->tls, wire->fd, wire->output->str + wire->written, wire->output->len - wire->written);
        if (count <= 0)
            return explain_stall(wire, count, &wire->write_event, error);
        wire->written += (size_t)count;
        wire->written_at_us = g_get_monotonic_time();
    }
    if (wire->output->allocated_len > 4 * FULL_BYTES) {
        g_string_free(wire->output, true);
        wire->output = g_string_new(NULL);
    }
    g_string_truncate(wire->output, 0);
    wire->written = 0;
    wire->write_event = 0;
    return true;
}

/* The buffer holds a whole TLS record, so none is left half read where poll cannot see it. */
static bool read_some(Wire *wire, GError **error)
{
    wire->read_event = POLLIN;
    ssize_t count = tls_read(wire->tls, wire->fd, wire->input, READ_BYTES);
    if (count <= 0)
        return explain_stall(wire, count, &wire->read_event, error);
    wire->unread = (amqp_bytes_t){(size_t)count, wire->input};
    wire->read_at_us = g_get_monotonic_time();
    return true;
}

/* As AMQP has it: a sign of life twice in each period, and a peer is dead after two periods without one. */
static int64_t beat_due_at(const Wire *wire)
{
    return wire->heartbeat_us > 0 && wire->output->len == 0 ? wire->written_at_us + wire->heartbeat_us / 2 : NEVER;
}

static int64_t dead_at(const Wire *wire)
{
    return wire->heartbeat_us > 0 ? wire->read_at_us + 2 * wire->heartbeat_us : NEVER;
}

bool wire_flush(Wire *wire, GError **error)
{
    if (g_get_monotonic_time() >= beat_due_at(wire))
        put_frame(wire, AMQP_FRAME_HEARTBEAT, 0, "", 0);
    return write_some(wire, error);
}

bool wire_has_input(const Wire *wire)
{
    return wire->unread.len > 0;
}

bool wire_wait(Wire *wire, int wake_fd, int64_t until_us, GError **error)
{
    g_assert(wire->unread.len == 0);
    bool was_full = wire_is_full(wire);
    g_autoptr(GError) write_error = NULL;
    if (!wire_flush(wire, &write_error)) {
        /* The broker may have said why before it closed. */
        if (read_some(wire, NULL) && wire->unread.len > 0)
            return true;
        g_propagate_error(error, g_steal_pointer(&write_error));
        return false;
    }

    until_us = was_full && !wire_is_full(wire) ? 0 : MIN(until_us, MIN(beat_due_at(wire), dead_at(wire)));
    int64_t wait_us = CLAMP(until_us - g_get_monotonic_time(), 0, MINUTE);
    struct pollfd fds[] = {{wire->fd, (short)(POLLIN | wire->read_event | wire->write_event), 0}, {wake_fd, POLLIN, 0}};
    poll(fds, G_N_ELEMENTS(fds), (int)((wait_us + MILLISECOND - 1) / MILLISECOND));
    if (fds[0].revents != 0 && !read_some(wire, error))
        return false;
    return g_get_monotonic_time() < dead_at(wire) || lose("no heartbeat from the broker", error);
}

bool wire_take(Wire *wire, amqp_frame_t *frame, GError **error)
{
    frame->frame_type = 0;
    while (wire->unread.len > 0 && frame->frame_type == 0) {
        amqp_maybe_release_buffers(wire->decoder);
        int used = amqp_handle_input(wire->decoder, wire->unread, frame);
        if (used < 0 || frame->frame_type == OTHER_VERSION_FRAME)
            return outbox_fail(error, OUTBOX_ERROR_FAILED, "bad answer: it is not AMQP 0-9-1");
        wire->unread = (amqp_bytes_t){wire->unread.len - (size_t)used, (char *)wire->unread.bytes + used};
    }
    return true;
}
