/* What the Kafka sink and feed share of librdkafka: its settings, and words for its errors. */
#pragma once

#include <glib.h>
#include <librdkafka/rdkafka.h>
#include <stdbool.h>

#include "config/kafka.h"

/*
 * The cluster's properties, over `defaults` and under `fixed`; both are name, value, ..., NULL. It logs nothing, since
 * the library's debugging lines may hold secrets. Errors here are OUTBOX_ERROR_USAGE, and show no property's value.
 */
rd_kafka_conf_t *kafka_conf_new(const KafkaCluster *cluster, const char *const *defaults, const char *const *fixed,
                                GError **error);

/* Takes the conf, and starts to connect. */
rd_kafka_t *kafka_client_new(const KafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);

/* Takes the conf. Finds what only making a client does, such as a missing certificate, with no network I/O. */
bool kafka_conf_try(const KafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);

/* "cause: detail" with no secret. `reason` is the library's, or NULL. Free with g_free. */
char *kafka_describe(const KafkaCluster *cluster, rd_kafka_resp_err_t code, const char *reason);
