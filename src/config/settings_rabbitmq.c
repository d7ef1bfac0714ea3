#include <string.h>

#include "config/brokers.h"
#include "config/rabbitmq.h"
#include "config/settings.h"

#define PLAIN_PORT 5672
#define TLS_PORT 5671
#define MAX_LOGIN_BYTES (32 * KIB) /* room for a token as the password */

static char *own_text(Reader *reader, const char *text)
{
    return reader_own(reader, g_strdup(text), g_free);
}

static bool read_url(Reader *reader, const Node *node, void *field)
{
    const char *url = reader_text(reader, node);
    if (url == NULL)
        return false;
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_PATH, NULL);
    bool uses_tls = uri != NULL && strcmp(g_uri_get_scheme(uri), "amqps") == 0;
    /* An @ in the path is what is left of a password with a / in it. */
    if (uri == NULL || (!uses_tls && strcmp(g_uri_get_scheme(uri), "amqp") != 0) || g_uri_get_host(uri) == NULL ||
        g_uri_get_host(uri)[0] == '\0' || strchr(g_uri_get_host(uri), '@') != NULL ||
        strchr(g_uri_get_path(uri), '@') != NULL || g_uri_get_fragment(uri) != NULL || strlen(url) > MAX_LOGIN_BYTES)
        return reader_fail(reader, node,
                           "not an AMQP URL\nhint: write amqps://user:password@host/vhost or amqp://..., with a "
                           "password's symbols percent-encoded");
    if (g_uri_get_query(uri) != NULL)
        return reader_fail(reader, node,
                           "the URL takes no parameters\nhint: heartbeat, timeout and certificates are settings beside "
                           "it; in a password, write ? as %%3F");
    const char *path = g_uri_get_path(uri);
    g_autofree char *vhost = g_uri_unescape_string(strlen(path) > 1 ? path + 1 : "/", NULL);
    if (vhost == NULL || strlen(vhost) > RABBIT_MAX_SHORT_BYTES)
        return reader_fail(reader, node, "the virtual host has a NUL, or more than %d bytes", RABBIT_MAX_SHORT_BYTES);

    RabbitEndpoint *endpoint = field;
    endpoint->uses_tls = uses_tls;
    endpoint->host = own_text(reader, g_uri_get_host(uri));
    endpoint->port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : uses_tls ? TLS_PORT : PLAIN_PORT;
    endpoint->user = own_text(reader, g_uri_get_user(uri));
    endpoint->password = own_text(reader, g_uri_get_password(uri) != NULL ? g_uri_get_password(uri) : "");
    endpoint->vhost = own_text(reader, vhost);
    return true;
}

static bool read_short_text(Reader *reader, const Node *node, void *field)
{
    return read_text(reader, node, field) &&
           (strlen(*(char **)field) <= RABBIT_MAX_SHORT_BYTES ||
            reader_fail(reader, node, "longer than the %d bytes that AMQP allows", RABBIT_MAX_SHORT_BYTES));
}

static bool read_exchange(Reader *reader, const Node *node, void *field)
{
    bool is_empty = node->kind == NODE_SCALAR && node->quoted && node->text[0] == '\0';
    if (!is_empty && !read_short_text(reader, node, field))
        return false;
    /* That is how RabbitMQ's own tools show it. */
    if (is_empty || strcmp(*(char **)field, "amq.default") == 0)
        *(char **)field = own_text(reader, "");
    return true;
}

/* Both sections start with their endpoint. */
static bool finish_broker(Reader *reader, const Node *node, void *target)
{
    RabbitEndpoint *endpoint = target;
    if (endpoint->user == NULL && endpoint->cert_file == NULL)
        endpoint->user = endpoint->password = own_text(reader, "guest");
    return check_certificates(reader, node, "amqps", endpoint->uses_tls);
}

// clang-format off
#define BROKER_SETTINGS(Type, timeout_doc) \
    {"url", read_url, 0, .required = true, \
     .doc = "`amqps://user:password@host:port/vhost`, or `amqp://` for no TLS."}, \
    {"timeout", read_duration, offsetof(RabbitEndpoint, timeout_us), "15s", .min = 100 * MILLISECOND, .max = HOUR, \
     .doc = (timeout_doc)}, \
    {"heartbeat", read_duration, offsetof(RabbitEndpoint, heartbeat_us), "10s", .min = SECOND, .max = HOUR, \
     .doc = "A connection is given up after twice this long in silence. The broker's value holds if it is lower."}, \
    CERTIFICATE_SETTINGS(Type, "A PEM client certificate. It is also the login if the URL has no user.")
// clang-format on

static const Setting SINK_SETTINGS[] = {
    BROKER_SETTINGS(RabbitSinkConfig, "How long a message may wait for its confirm, connecting included."),
    {"exchange", read_exchange, offsetof(RabbitSinkConfig, exchange), .required = true,
     .doc = "The exchange to publish to, which must exist. `\"\"` is the default exchange."},
    {"routing_key", read_short_text, offsetof(RabbitSinkConfig, routing_key),
     .doc = "One routing key for every message. By default each has its topic."},
    {0},
};
const Section RABBITMQ_SINK_SECTION = {SINK_SETTINGS, sizeof(RabbitSinkConfig), finish_broker};

static const Setting FEED_SETTINGS[] = {
    BROKER_SETTINGS(RabbitFeedConfig, "How long connecting may take."),
    {"queue", read_short_text, offsetof(RabbitFeedConfig, queue), .required = true,
     .doc = "The queue to consume, which must exist."},
    {"key_header", read_short_text, offsetof(RabbitFeedConfig, key_header), "cloudEvents_subject",
     .doc = "The header that becomes `msg_key`."},
    {0},
};
const Section RABBITMQ_FEED_SECTION = {FEED_SETTINGS, sizeof(RabbitFeedConfig), finish_broker};
