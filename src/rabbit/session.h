/* A connection to RabbitMQ that is logged in and has one channel. One thread uses it. */
#pragma once

#include "config/rabbitmq.h"
#include "http/tcp.h"
#include "rabbit/wire.h"

#define RABBIT_CHANNEL 1

/* What it takes to connect. */
typedef struct {
    const RabbitEndpoint *endpoint;
    SSL_CTX *tls; /* or NULL */
    char *name;   /* shown in the broker's list of connections */
} RabbitTarget;

/* Reads certificates; errors are OUTBOX_ERROR_USAGE. The endpoint must outlive the target. */
bool rabbit_target_init(RabbitTarget *target, const RabbitEndpoint *endpoint, const char *role, const char *name,
                        GError **error);
void rabbit_target_clear(RabbitTarget *target);

/* Errors here are "cause: detail", and hold no secret. After one, the wire is only to be freed. */
Wire *rabbit_connect(const RabbitTarget *target, const Patience *patience, GError **error);

/*
 * Sends a method on the channel and waits for its answer, passing over any other frames. Returns the answer's fields,
 * which are valid until the next frame is taken; or NULL.
 */
void *rabbit_call(Wire *wire, amqp_method_number_t id, void *fields, amqp_method_number_t answer,
                  const Patience *patience, GError **error);

/* Fails, with the broker's reason, if the frame closes the connection or the channel. */
bool rabbit_check_open(const amqp_frame_t *frame, GError **error);

/* Takes leave, waiting two seconds at most, and frees the wire. */
void rabbit_close(Wire *wire);

/* "cause: what the broker said". Free with g_free. */
char *rabbit_explain(const char *cause, amqp_bytes_t said);

static inline amqp_table_entry_t rabbit_text_entry(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(text)}};
}

static inline bool rabbit_is_method(const amqp_frame_t *frame, amqp_method_number_t id)
{
    return frame->frame_type == AMQP_FRAME_METHOD && frame->payload.method.id == id;
}
