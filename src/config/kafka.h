/* The settings of the Kafka sink and feed. */
#pragma once

#include <stdint.h>

typedef struct {
    char *brokers;     /* host:port, with commas between */
    char **properties; /* librdkafka's: name, value, ..., NULL. They may hold secrets. */
} KafkaCluster;

typedef struct KafkaSinkConfig {
    KafkaCluster cluster;
    char *topic; /* NULL: each message's own */
    int64_t timeout_us;
} KafkaSinkConfig;

typedef struct KafkaFeedConfig {
    KafkaCluster cluster;
    char **topics;
    char *group;
} KafkaFeedConfig;
