#include <string.h>

#include "config/brokers.h"
#include "config/rocketmq.h"
#include "config/values.h"
#include "core/text.h"

#define NAME_MAX_LENGTH 127
#define HOST_MAX_LENGTH 253
#define NAME_SERVER_PORT ":9876"

bool rocket_name_is_valid(const char *name)
{
    return text_consists_of(name, LETTERS_AND_DIGITS "_-|%", NAME_MAX_LENGTH);
}

char *rocket_address_parse(const char *text)
{
    const char *colon = strrchr(text, ':');
    guint64 port = 0;
    if (colon == NULL || !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
        return NULL;
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(text + bracketed, (size_t)(colon - text) - (bracketed ? 2 : 0));
    if (strchr(host, ':') != NULL && text_consists_of(host, G_CSET_DIGITS "abcdefABCDEF:.", HOST_MAX_LENGTH))
        return g_strdup_printf("[%s]:%u", host, (unsigned)port);
    bool is_name = text_consists_of(host, LETTERS_AND_DIGITS "._-", HOST_MAX_LENGTH);
    return is_name ? g_strdup_printf("%s:%u", host, (unsigned)port) : NULL;
}

/* RocketMQ's own tools take one value with semicolons. */
static bool add_name_servers(Reader *reader, const Node *node, void *addresses)
{
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    g_auto(GStrv) parts = g_strsplit_set(text, ";,", -1);
    for (char **part = parts; *part != NULL; part++) {
        if (*g_strstrip(*part) == '\0' && part > parts)
            continue;
        bool has_port = strchr(*part, ':') != NULL && !g_str_has_suffix(*part, "]");
        g_autofree char *whole = g_strconcat(*part, has_port ? "" : NAME_SERVER_PORT, NULL);
        char *address = rocket_address_parse(whole);
        if (address == NULL)
            return reader_fail(reader, node, "not the address of a name server\nhint: write host:port, with no scheme");
        g_ptr_array_add(addresses, reader_own(reader, address, g_free));
    }
    return true;
}

static bool read_name_servers(Reader *reader, const Node *node, void *field)
{
    return read_texts(reader, node, add_name_servers, field);
}

static bool read_rocket_name(Reader *reader, const Node *node, void *field)
{
    return read_text(reader, node, field) &&
           (rocket_name_is_valid(*(char **)field) ||
            reader_fail(reader, node, "RocketMQ does not allow this name\nhint: use %s; no dots", ROCKET_NAME_RULE));
}

static bool finish_sink(Reader *reader, const Node *node, void *target)
{
    const RocketSinkConfig *sink = target;
    if ((sink->access_key == NULL) != (sink->secret_key == NULL))
        return reader_fail(reader, node, "access_key and secret_key go together\nhint: set both, or neither");
    if (sink->security_token != NULL && sink->access_key == NULL)
        return reader_fail(reader, node_member(node, "security_token"), "security_token needs access_key");
    if (sink->ca_file != NULL && !sink->tls)
        return reader_fail(reader, node_member(node, "ca_file"), "ca_file is set, but TLS is off\nhint: add tls: true");
    return true;
}

static const Setting SINK_SETTINGS[] = {
    {"name_servers", read_name_servers, offsetof(RocketSinkConfig, name_servers), .required = true,
     .doc = "The name servers, each as `host:port`: a list, or one value with `;` between them."},
    {"topic", read_rocket_name, offsetof(RocketSinkConfig, topic),
     .doc = "The RocketMQ topic for all messages. By default each message's own, with `_` for every dot."},
    {"create_topics", read_boolean, offsetof(RocketSinkConfig, create_topics), "false",
     .doc = "Have a missing topic made, with four queues on one broker, if a broker allows that."},
    {"group", read_rocket_name, offsetof(RocketSinkConfig, group), "outboxd", .doc = "The producer group."},
    {"access_key", read_text, offsetof(RocketSinkConfig, access_key), .doc = "The ACL user."},
    {"secret_key", read_text, offsetof(RocketSinkConfig, secret_key), .doc = "Its password, which signs requests."},
    {"security_token", read_text, offsetof(RocketSinkConfig, security_token),
     .doc = "The token that comes with temporary credentials."},
    {"tls", read_boolean, offsetof(RocketSinkConfig, tls), "false", .doc = "Use TLS to name servers and brokers."},
    {"ca_file", read_path, offsetof(RocketSinkConfig, ca_file),
     .doc = "PEM certificates to trust in place of the system's."},
    {"timeout", read_duration, offsetof(RocketSinkConfig, timeout_us), "15s", .min = SECOND, .max = 15 * MINUTE,
     .doc = "How long an attempt may take, finding the broker and connecting included."},
    {"refresh", read_duration, offsetof(RocketSinkConfig, refresh_us), "30s", .min = 100 * MILLISECOND, .max = HOUR,
     .doc = "How often the name servers are asked for a topic's queues. They are also asked after a failure."},
    {0},
};
const Section ROCKETMQ_SINK_SECTION = {SINK_SETTINGS, sizeof(RocketSinkConfig), finish_sink};
