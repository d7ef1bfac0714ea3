#include <string.h>

#include "config/brokers.h"
#include "config/kafka.h"
#include "config/values.h"
#include "core/text.h"

#define TOPIC_MAX_LENGTH 249
#define NAME_CHARACTERS LETTERS_AND_DIGITS "._-"

static bool kafka_topic_is_valid(const char *name)
{
    return text_consists_of(name, NAME_CHARACTERS, TOPIC_MAX_LENGTH) && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

static bool read_topic(Reader *reader, const Node *node, void *field)
{
    return read_text(reader, node, field) &&
           (kafka_topic_is_valid(*(char **)field) ||
            reader_fail(reader, node,
                        "not the name of a Kafka topic\nhint: use 1 to 249 ASCII letters, digits, '.', '_' and '-'"));
}

static bool add_topic(Reader *reader, const Node *node, void *topics)
{
    char *topic = NULL;
    if (!read_topic(reader, node, &topic))
        return false;
    if (!g_ptr_array_find_with_equal_func(topics, topic, g_str_equal, NULL))
        g_ptr_array_add(topics, topic);
    return true;
}

static bool read_topic_list(Reader *reader, const Node *node, void *field)
{
    return read_texts(reader, node, add_topic, field);
}

/* Kafka's own tools take one value with commas, and a cloud's console hands one out. */
static bool add_brokers(Reader *reader, const Node *node, void *addresses)
{
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    char **parts = reader_own(reader, g_strsplit(text, ",", -1), (GDestroyNotify)g_strfreev);
    for (char **part = parts; *part != NULL; part++) {
        if (!g_regex_match_simple("^([\\w.-]+|\\[[\\w:.%]+\\])(:\\d{1,5})?$", g_strstrip(*part), 0, 0))
            return reader_fail(reader, node,
                               "not the address of a broker\nhint: write host:port; the protocol and a login go in "
                               "properties, as in {security.protocol: sasl_ssl}");
        g_ptr_array_add(addresses, *part);
    }
    return true;
}

static bool read_brokers(Reader *reader, const Node *node, void *field)
{
    char **addresses = NULL;
    if (!read_texts(reader, node, add_brokers, &addresses))
        return false;
    *(char **)field = reader_own(reader, g_strjoinv(",", addresses), g_free);
    return true;
}

/* What the guarantees rest on, under each of librdkafka's names for it, and what a setting of our own says. */
static const struct {
    const char *name;
    const char *harmless; /* the values that say what outboxd does anyway */
    const char *why;
} FIXED[] = {
    {"acks", "all|-1", "only the acknowledgement of all in-sync replicas counts as delivery"},
    {"request.required.acks", "all|-1", "only the acknowledgement of all in-sync replicas counts as delivery"},
    {"enable.idempotence", "true", "the producer is always idempotent"},
    {"delivery.report.only.error", "false", "every acknowledgement is needed"},
    {"transactional.id", NULL, "messages are not sent in Kafka transactions"},
    {"message.timeout.ms", NULL, "use the sink's timeout"},
    {"delivery.timeout.ms", NULL, "use the sink's timeout"},
    {"enable.auto.commit", "false", "offsets are committed only after the database has the records"},
    {"auto.commit.enable", "false", "offsets are committed only after the database has the records"},
    {"enable.auto.offset.store", "false", "offsets are committed only after the database has the records"},
    {"offset.store.method", "broker", "offsets are kept by the broker"},
    {"auto.offset.reset", "earliest", "anything else could skip records"},
    {"partitioner", "murmur2_random|murmur2|consistent_random|consistent|fnv1a_random|fnv1a",
     "a key must keep its partition"},
    {"group.id", NULL, "use the feed's group"},
    {"bootstrap.servers", NULL, "use brokers"},
    {"metadata.broker.list", NULL, "use brokers"},
};

static bool check_not_fixed(Reader *reader, const Node *key, const char *value)
{
    /* librdkafka takes a topic's property with this prefix too. */
    const char *name = key->text + (g_str_has_prefix(key->text, "topic.") ? strlen("topic.") : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++) {
        if (strcmp(name, FIXED[i].name) != 0)
            continue;
        g_auto(GStrv) harmless = g_strsplit(FIXED[i].harmless != NULL ? FIXED[i].harmless : "", "|", -1);
        g_autofree char *lower = g_ascii_strdown(value, -1);
        if (!g_strv_contains((const char *const *)harmless, lower))
            return reader_fail(reader, key, "%s cannot be set to that\nhint: remove it; %s", name, FIXED[i].why);
    }
    return true;
}

static bool add_property(Reader *reader, const Node *key, const Node *node, GPtrArray *properties)
{
    const char *name = key->text;
    /* A key with no value may be the part of a password that follows a comma. */
    if (name[strspn(name, NAME_CHARACTERS)] != '\0' || node_is_null(node))
        return reader_fail(reader, key,
                           "expected a property of librdkafka and its value\n"
                           "hint: write name: value, and inside { } put quotes around a value that has a comma");
    char *value = NULL;
    bool is_path = g_regex_match_simple("^ssl\\.(certificate|key|keystore|crl|ca)\\.location$", name, 0, 0) &&
                   g_strcmp0(node->text, "probe") != 0;
    ReadValue read = is_path ? read_path : g_str_has_suffix(name, ".pem") ? read_lines : read_text;
    if (!read(reader, node, &value) || !check_not_fixed(reader, key, value))
        return false;
    g_ptr_array_add(properties, reader_own(reader, g_strdup(name), g_free));
    g_ptr_array_add(properties, value);
    return true;
}

static bool read_properties(Reader *reader, const Node *node, void *field)
{
    if (node->kind != NODE_MAP && !node_is_null(node))
        return reader_fail(reader, node, "expected a map of properties\nhint: write {security.protocol: ssl}");
    return read_pairs(reader, node, add_property, field);
}

// clang-format off
#define CLUSTER_SETTINGS(Type) \
    {"brokers", read_brokers, offsetof(Type, cluster.brokers), .required = true, \
     .doc = "Some brokers of the cluster, each as `host:port`."}, \
    {"properties", read_properties, offsetof(Type, cluster.properties), "{}", \
     .doc = "Properties of librdkafka, as for TLS and SASL. Those that would weaken a guarantee are refused."}
// clang-format on

static const Setting SINK_SETTINGS[] = {
    CLUSTER_SETTINGS(KafkaSinkConfig),
    {"topic", read_topic, offsetof(KafkaSinkConfig, topic),
     .doc = "The Kafka topic for all messages. By default each goes to the one named like its own topic."},
    {"timeout", read_duration, offsetof(KafkaSinkConfig, timeout_us), "15s", .min = SECOND, .max = 15 * MINUTE,
     .doc = "How long an attempt may take, connecting and librdkafka's own retries included."},
    {0},
};
const Section KAFKA_SINK_SECTION = {SINK_SETTINGS, sizeof(KafkaSinkConfig)};

static const Setting FEED_SETTINGS[] = {
    CLUSTER_SETTINGS(KafkaFeedConfig),
    {"topics", read_topic_list, offsetof(KafkaFeedConfig, topics), .required = true,
     .doc = "The Kafka topic, or a list of them."},
    {"group", read_text, offsetof(KafkaFeedConfig, group), .required = true,
     .doc = "The consumer group, which keeps the position. Only instances that feed the same database may share it."},
    {0},
};
const Section KAFKA_FEED_SECTION = {FEED_SETTINGS, sizeof(KafkaFeedConfig)};
