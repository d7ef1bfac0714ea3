/*
 * AMQP frames over a socket that never blocks. rabbitmq-c encodes and decodes them, but does not do the I/O: its writes
 * have no deadline, so a broker that blocks publishers would hold the thread for good. One thread uses a wire.
 */
#pragma once

#include <amqp.h>
#include <openssl/ssl.h>

#include "core/error.h"
#include "core/message_row.h"

#define WIRE_MAX_FRAME_BYTES (128 * KIB)

typedef struct Wire Wire;

/* Takes over a connected socket, and the TLS session on it unless that is NULL. */
Wire *wire_new(int fd, SSL *tls);
void wire_free(Wire *wire);

/* Applies what the handshake agreed on. From then on wire_wait keeps up the heartbeats. */
void wire_tune(Wire *wire, size_t frame_bytes, int64_t heartbeat_us);

/* These only fill a buffer. Each string in a method must be within its AMQP limit. */
void wire_put_method(Wire *wire, amqp_channel_t channel, amqp_method_number_t id, void *fields);

/* False, with nothing put, if the properties do not fit in a frame. */
bool wire_put_message(Wire *wire, amqp_channel_t channel, amqp_basic_publish_t *publish,
                      amqp_basic_properties_t *properties, Bytes body);

/* So much waits to be written that more messages should not be put. */
bool wire_is_full(const Wire *wire);

/*
 * Writes what it can, and waits until something is read, the wire stops being full, wake_fd is readable, or the
 * monotonic time has come. It may return sooner. Take every frame before the next call. After an error, only free it.
 */
bool wire_wait(Wire *wire, int wake_fd, int64_t until_us, GError **error);

/* Writes what it can, a heartbeat too if one is due, but neither reads nor waits. */
bool wire_flush(Wire *wire, GError **error);

/* Whether there is input that wire_take has not seen. */
bool wire_has_input(const Wire *wire);

/* The next frame that has been read, valid until the next call. Its frame_type is 0 if there is none. */
bool wire_take(Wire *wire, amqp_frame_t *frame, GError **error);
