/* The settings of the RocketMQ sink. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ROCKET_NAME_RULE "1 to 127 ASCII letters, digits, '_', '-', '|' and '%'"

typedef struct RocketSinkConfig {
    char **name_servers; /* each host:port; at least one */
    char *topic;         /* NULL: each message's own */
    char *group;
    bool create_topics;
    char *access_key; /* both or neither */
    char *secret_key;
    char *security_token; /* or NULL */
    bool tls;
    char *ca_file; /* or NULL */
    int64_t timeout_us;
    int64_t refresh_us;
} RocketSinkConfig;

/* For a topic or a group. */
bool rocket_name_is_valid(const char *name);

/* "host:port", with an IPv6 address put in brackets, or NULL if the text is no address. Free with g_free. */
char *rocket_address_parse(const char *text);
