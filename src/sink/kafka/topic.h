/*
 * A topic of one producer, with a gate before each partition.
 *
 * An idempotent librdkafka sends nothing more to a partition while five of its records are unanswered, and version 2.0
 * spins for as long as others wait in its queue. So they wait here, and go in together once all is answered.
 */
#pragma once

#include <librdkafka/rdkafka.h>

#include "core/message.h"

typedef struct {
    rd_kafka_topic_t *handle;
    _Atomic int32_t partitions; /* 0 while it is not known */
    GPtrArray *gates;
} KafkaTopic;

typedef struct {
    KafkaTopic *topic;
    size_t unanswered;
    GQueue waiting; /* the producer's */
} Gate;

/* NULL on failure; see rd_kafka_last_error. */
KafkaTopic *kafka_topic_new(rd_kafka_t *client, const char *name);

/* NULL where the partition cannot be told, as without a key. */
Gate *kafka_topic_gate(KafkaTopic *topic, const Message *message);

/* Release it before its client is destroyed, and free it after. */
void kafka_topic_release(KafkaTopic *topic);
void kafka_topic_free(KafkaTopic *topic);

#define KAFKA_JAVA_PARTITIONER "murmur2_random"
