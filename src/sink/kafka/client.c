#include "sink/kafka/client.h"

#include <string.h>

#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"

#define REASON_BYTES 512
#define SCRAM_FIXED_IN 0x020601ff

static const char *const DEFAULTS[] = {"client.id", "outboxd", "socket.keepalive.enable", "true",
                                       "socket.nagle.disable", "true",
                                       /* The library's own 10 s would outlast most attempts. */
                                       "reconnect.backoff.max.ms", "1000",
                                       /* So that a topic which was missing or forbidden is soon tried again. */
                                       "topic.metadata.refresh.interval.ms", "10000",
                                       /* Off before librdkafka 2.0, and it should not depend on the version. */
                                       "ssl.endpoint.identification.algorithm", "https", NULL};

static char *without_secrets(const KafkaCluster *cluster, const char *reason)
{
    g_autoptr(GString) text = g_string_new(reason);
    for (char **property = cluster->properties; *property != NULL; property += 2) {
        if (g_regex_match_simple("password|secret|key\\.pem|\\.config$", property[0], 0, 0))
            g_string_replace(text, property[1], "...", 0);
    }
    return text_clean(text->str, text->len, REASON_BYTES);
}

static bool set_all(rd_kafka_conf_t *conf, const char *const *properties, GError **error)
{
    for (const char *const *property = properties; *property != NULL; property += 2) {
        rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, property[0], property[1], NULL, 0);
        if (result != RD_KAFKA_CONF_OK)
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "librdkafka %s %s \"%s\"\nhint: see its CONFIGURATION.md; Java's properties differ, "
                               "and a login is sasl.username and sasl.password",
                               rd_kafka_version_str(),
                               result == RD_KAFKA_CONF_UNKNOWN ? "has no property" : "does not take that value for",
                               suggest_shown(property[0]));
    }
    return true;
}

rd_kafka_conf_t *kafka_conf_new(const KafkaCluster *cluster, const char *const *defaults, const char *const *fixed,
                                GError **error)
{
    const char *const brokers[] = {"bootstrap.servers", cluster->brokers, NULL};
    const char *const *layers[] = {DEFAULTS, defaults, (const char *const *)cluster->properties, fixed, brokers};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++) {
        if (!set_all(conf, layers[i], error)) {
            rd_kafka_conf_destroy(conf);
            return NULL;
        }
    }
    return conf;
}

rd_kafka_t *kafka_client_new(const KafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error)
{
    char reason[REASON_BYTES] = "";
    rd_kafka_t *client = rd_kafka_new(type, conf, reason, sizeof reason);
    if (client == NULL) {
        rd_kafka_conf_destroy(conf);
        g_autofree char *shown = without_secrets(cluster, reason);
        outbox_fail(error, OUTBOX_ERROR_USAGE, "Kafka properties do not work: %s", shown);
    }
    return client;
}

bool kafka_conf_try(const KafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error)
{
    /* No broker, no group, no kinit and no token server. */
    rd_kafka_conf_set(conf, "bootstrap.servers", "", NULL, 0);
    rd_kafka_conf_set(conf, "group.id", "", NULL, 0);
    rd_kafka_conf_set(conf, "sasl.kerberos.min.time.before.relogin", "0", NULL, 0);
    rd_kafka_conf_set(conf, "sasl.oauthbearer.method", "default", NULL, 0);
    rd_kafka_t *client = kafka_client_new(cluster, type, conf, error);
    if (client != NULL)
        rd_kafka_destroy(client);
    return client != NULL;
}

static bool uses_old_scram(const KafkaCluster *cluster)
{
    for (char **property = cluster->properties; *property != NULL; property += 2) {
        if (g_str_has_prefix(property[0], "sasl.mechanism") && g_str_has_prefix(property[1], "SCRAM"))
            return rd_kafka_version() < SCRAM_FIXED_IN;
    }
    return false;
}

char *kafka_describe(const KafkaCluster *cluster, rd_kafka_resp_err_t code, const char *reason)
{
    g_autofree char *detail = without_secrets(cluster, reason != NULL ? reason : rd_kafka_err2str(code));
    switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
        return g_strconcat("Kafka authentication failed: ",
                           uses_old_scram(cluster) ? "(SCRAM with Kafka 4 needs librdkafka 2.6.1 or later) " : "",
                           detail, NULL);
    case RD_KAFKA_RESP_ERR__SSL:
        return g_strconcat("Kafka TLS failed: ", detail, NULL);
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
        return g_strconcat("Kafka unreachable: ", detail, NULL);
    default: {
        const char *name = rd_kafka_err2name(code);
        return g_strconcat("Kafka ", name + (name[0] == '_'), ": ", detail, NULL);
    }
    }
}
