/* A message as RabbitMQ gets it: persistent, mandatory, and with the properties and headers of docs/rabbitmq.md. */
#pragma once

#include "config/rabbitmq.h"
#include "core/message.h"
#include "rabbit/wire.h"

/* Working space, used again for each message. */
typedef struct Envelope Envelope;

Envelope *envelope_new(const RabbitSinkConfig *config);
void envelope_free(Envelope *envelope);

/* Puts the message on the wire and returns NULL, or returns why AMQP cannot carry it, as "cause: detail". */
const char *envelope_put(Envelope *envelope, const Message *message, Wire *wire);
