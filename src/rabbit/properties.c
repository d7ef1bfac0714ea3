#include "rabbit/properties.h"

const RabbitProperty RABBIT_PROPERTIES[] = {
    {"content-type", AMQP_BASIC_CONTENT_TYPE_FLAG, offsetof(amqp_basic_properties_t, content_type)},
    {"content-encoding", AMQP_BASIC_CONTENT_ENCODING_FLAG, offsetof(amqp_basic_properties_t, content_encoding)},
    {"correlation-id", AMQP_BASIC_CORRELATION_ID_FLAG, offsetof(amqp_basic_properties_t, correlation_id)},
    {"reply-to", AMQP_BASIC_REPLY_TO_FLAG, offsetof(amqp_basic_properties_t, reply_to)},
    {0},
};

amqp_bytes_t *rabbit_property_in(amqp_basic_properties_t *properties, const RabbitProperty *property)
{
    return (amqp_bytes_t *)((char *)properties + property->offset);
}
