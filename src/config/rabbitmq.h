/* The settings of the RabbitMQ sink and feed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RABBIT_MAX_SHORT_BYTES 255 /* AMQP's limit for names, and for most properties */

typedef struct {
    bool uses_tls;
    char *host;
    int port;
    char *user; /* NULL: the certificate is the login */
    char *password;
    char *vhost;
    char *ca_file; /* each may be NULL */
    char *cert_file;
    char *key_file;
    int64_t timeout_us;
    int64_t heartbeat_us;
} RabbitEndpoint;

typedef struct RabbitSinkConfig {
    RabbitEndpoint endpoint;
    char *exchange;    /* empty for the default one */
    char *routing_key; /* NULL: each message's topic */
} RabbitSinkConfig;

typedef struct RabbitFeedConfig {
    RabbitEndpoint endpoint;
    char *queue;
    char *key_header;
} RabbitFeedConfig;
