#include "config/brokers.h"
#include "config/settings.h"

static bool finish_feed(Reader *reader, const Node *node, void *target)
{
    return reader_check_one_kind(reader, &FEED_SECTION, node, "a feed", "give each source a feed of its own") &&
           default_database(reader, node, "into", "the feed's own", &((FeedConfig *)target)->into);
}

static const Setting FEED_SETTINGS[] = {
    {"into", read_database_name, offsetof(FeedConfig, into),
     .doc = "The database whose `outbox_message` takes the records. It may be left out when there is only one."},
    {"kafka", read_section, offsetof(FeedConfig, kafka), .section = &KAFKA_FEED_SECTION, .is_kind = true,
     .lacks = LACKS_KAFKA, .doc = "[Kafka](kafka.md) topics to consume."},
    {"rabbitmq", read_section, offsetof(FeedConfig, rabbitmq), .section = &RABBITMQ_FEED_SECTION, .is_kind = true,
     .lacks = LACKS_RABBITMQ, .doc = "A [RabbitMQ](rabbitmq.md) queue to consume."},
    {0},
};
const Section FEED_SECTION = {FEED_SETTINGS, sizeof(FeedConfig), finish_feed};
