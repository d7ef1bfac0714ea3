#include "sink/rabbitmq/envelope.h"

#include <string.h>

#include "rabbit/properties.h"
#include "rabbit/session.h"
#include "sink/event.h"

struct Envelope {
    const RabbitSinkConfig *config;
    GString *scratch;
    GStringChunk *texts;
    GArray *headers; /* amqp_table_entry_t */
    amqp_basic_properties_t properties;
    const char *defect;
};

Envelope *envelope_new(const RabbitSinkConfig *config)
{
    Envelope *envelope = g_new(Envelope, 1);
    *envelope = (Envelope){config, g_string_new(NULL), g_string_chunk_new(KIB / 2),
                           g_array_new(false, false, sizeof(amqp_table_entry_t))};
    return envelope;
}

void envelope_free(Envelope *envelope)
{
    g_string_free(envelope->scratch, true);
    g_string_chunk_free(envelope->texts);
    g_array_unref(envelope->headers);
    g_free(envelope);
}

/* rabbitmq-c would silently cut a short string that is too long. */
static void add_header(const char *name, const char *value, void *data)
{
    Envelope *envelope = data;
    value = g_string_chunk_insert(envelope->texts, value);
    for (const RabbitProperty *property = RABBIT_PROPERTIES; property->header != NULL; property++) {
        if (strcmp(name, property->header) == 0 && strlen(value) <= RABBIT_MAX_SHORT_BYTES) {
            envelope->properties._flags |= property->flag;
            *rabbit_property_in(&envelope->properties, property) = amqp_cstring_bytes(value);
            return;
        }
    }
    amqp_table_entry_t entry = rabbit_text_entry(g_string_chunk_insert(envelope->texts, name), value);
    if (entry.key.len > RABBIT_MAX_SHORT_BYTES)
        envelope->defect = "bad headers: a name is longer than the 255 bytes that AMQP allows";
    g_array_append_val(envelope->headers, entry);
}

const char *envelope_put(Envelope *envelope, const Message *message, Wire *wire)
{
    g_string_chunk_clear(envelope->texts);
    g_array_set_size(envelope->headers, 0);
    envelope->defect = NULL;
    envelope->properties = (amqp_basic_properties_t){
        ._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                  AMQP_BASIC_TIMESTAMP_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .message_id = amqp_cstring_bytes(message->id),
        .timestamp = (uint64_t)MAX(message->origin.created_at_us, 0) / SECOND,
    };
    event_visit_headers(message, RABBIT_EVENT_PREFIX, envelope->scratch, add_header, envelope);
    if (envelope->defect != NULL)
        return envelope->defect;
    envelope->properties.headers =
        (amqp_table_t){(int)envelope->headers->len, &g_array_index(envelope->headers, amqp_table_entry_t, 0)};

    const RabbitSinkConfig *config = envelope->config;
    amqp_basic_publish_t publish = {
        .exchange = amqp_cstring_bytes(config->exchange),
        .routing_key = amqp_cstring_bytes(config->routing_key != NULL ? config->routing_key : message->topic),
        .mandatory = true, /* or a message that reached no queue would be confirmed like any other */
    };
    return wire_put_message(wire, RABBIT_CHANNEL, &publish, &envelope->properties, message->payload)
               ? NULL
               : "bad headers: larger than the broker's frame_max";
}
