/* A stream of frames from RabbitMQ, as a sink and a feed take it. Any record becomes a row that can be sent. */
#include "feed/rabbitmq_record.h"
#include "fuzz.h"
#include "sink/rabbitmq/confirms.h"

static void check_record(const Record *record, bool ascii_only)
{
    g_autoptr(GStringChunk) chunk = g_string_chunk_new(KIB);
    Record copy = record_copy(record, chunk);
    MessageRow row = record_to_row(&copy, ascii_only, chunk);
    g_autoptr(Message) message = message_new(1, &row);
    g_assert(message->defect == NULL || row.headers.length > MESSAGE_MAX_HEADERS_BYTES);
    g_assert(message->payload.length == record->payload.length);
    g_free((void *)copy.headers);
}

static void take_frames(Bytes input, Confirms *confirms)
{
    const RabbitFeedConfig config = {.queue = "orders", .key_header = "cloudEvents_subject"};
    g_autoptr(Assembly) assembly = assembly_new(&config);
    amqp_connection_state_t decoder = amqp_new_connection();
    for (amqp_bytes_t unread = {input.length, (void *)input.data}; unread.len > 0;) {
        amqp_frame_t frame;
        amqp_maybe_release_buffers(decoder);
        int used = amqp_handle_input(decoder, unread, &frame);
        if (used < 0)
            break;
        unread = (amqp_bytes_t){unread.len - (size_t)used, (char *)unread.bytes + used};
        confirms_take_frame(confirms, &frame);
        uint64_t tag = 0;
        const Record *record = assembly_take(assembly, &frame, &tag);
        if (record != NULL)
            check_record(record, tag % 2 == 0);
    }
    amqp_destroy_connection(decoder);
}

static void fuzz(Bytes input)
{
    g_autoptr(Message) message = message_new(1, &(MessageRow){.topic = {"t", 1}});
    Delivery deliveries[3];
    Confirms confirms;
    confirms_init(&confirms);
    for (size_t i = 0; i < G_N_ELEMENTS(deliveries); i++) {
        deliveries[i] = (Delivery){&message, 1};
        confirms_add(&confirms, &deliveries[i], SECOND);
        confirms_publish_next(&confirms);
    }
    take_frames(input, &confirms);
    confirms_abandon(&confirms, "connection lost");
    g_assert(confirms.ended->len == G_N_ELEMENTS(deliveries));
    for (size_t i = 0; i < G_N_ELEMENTS(deliveries); i++) {
        g_assert((deliveries[i].outcome == OUTCOME_ACKNOWLEDGED) == (deliveries[i].error == NULL));
        g_free(deliveries[i].error);
    }
    confirms_clear(&confirms);
}
