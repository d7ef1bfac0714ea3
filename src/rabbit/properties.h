/* Where the sink puts the parts of a message, and where the feed finds them. */
#pragma once

#include <amqp.h>

#define RABBIT_EVENT_PREFIX "cloudEvents_" /* as in the AMQP binding of CloudEvents */

/* A header that AMQP has a text property for. */
typedef struct {
    const char *header;
    amqp_flags_t flag;
    size_t offset;
} RabbitProperty;

/* Ends with a NULL header. */
extern const RabbitProperty RABBIT_PROPERTIES[];

amqp_bytes_t *rabbit_property_in(amqp_basic_properties_t *properties, const RabbitProperty *property);
