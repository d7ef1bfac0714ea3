#include "sink/kafka/producer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>

#include "sink/event.h"
#include "sink/kafka/client.h"
#include "sink/kafka/topic.h"

#define MAX_TOPICS 2000 /* a client never forgets one, so past this it is replaced */
#define USUAL_HEADERS 10
#define LINGER_MS 1

/* It is its record's opaque. */
typedef struct {
    Delivery *delivery;
    Gate *gate; /* or NULL */
    GList open_link;
    GList waiting_link;
} Pending;

struct Producer {
    const KafkaSinkConfig *config;
    int news_fd;
    GPtrArray *ended;
    GPtrArray *suspects;
    rd_kafka_t *client;    /* or NULL */
    GHashTable *topics;    /* name to KafkaTopic */
    GQueue open;           /* Pending: with the client, or at a gate */
    GPtrArray *free_gates; /* where some wait, and all is answered */
    GString *scratch;
    char *trouble; /* with a connection, since the last acknowledgement; the likely cause of a timeout */
    bool login_failed;
    bool lingers; /* records have gone in since the last flush */
    bool has_users_linger;
};

static void end(Producer *producer, Delivery *delivery, Outcome outcome, char *error)
{
    delivery->outcome = outcome;
    delivery->error = error;
    g_ptr_array_add(producer->ended, delivery);
}

static Delivery *forget(Producer *producer, Pending *pending)
{
    Delivery *delivery = pending->delivery;
    g_queue_unlink(&producer->open, &pending->open_link);
    g_free(pending);
    return delivery;
}

/* The broker judges a batch as a whole, so one record may be to blame for all. */
static bool refuses_content(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

/* Other topics may be fine, so these do not count as an outage. */
static bool refuses_topic(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
           code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

static void fail(Producer *producer, Delivery *delivery, rd_kafka_resp_err_t code)
{
    if (refuses_content(code) && producer->suspects != NULL) {
        g_ptr_array_add(producer->suspects, delivery);
        return;
    }
    bool timed_out = code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (timed_out && producer->trouble != NULL) {
        end(producer, delivery, OUTCOME_UNAVAILABLE, g_strdup(producer->trouble));
        return;
    }
    delivery->permanent = refuses_content(code) || code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    Outcome outcome = delivery->permanent || refuses_topic(code) ? OUTCOME_REJECTED : OUTCOME_UNAVAILABLE;
    end(producer, delivery, timed_out ? OUTCOME_UNKNOWN : outcome,
        kafka_describe(&producer->config->cluster, code, NULL));
}

static void take_report(G_GNUC_UNUSED rd_kafka_t *client, const rd_kafka_message_t *report, void *data)
{
    Producer *producer = data;
    Gate *gate = ((Pending *)report->_private)->gate;
    if (gate != NULL && --gate->unanswered == 0 && !g_queue_is_empty(&gate->waiting))
        g_ptr_array_add(producer->free_gates, gate);
    Delivery *delivery = forget(producer, report->_private);
    if (report->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        fail(producer, delivery, report->err);
        return;
    }
    g_clear_pointer(&producer->trouble, g_free);
    producer->login_failed = false;
    end(producer, delivery, OUTCOME_ACKNOWLEDGED, NULL);
}

static void take_error(G_GNUC_UNUSED rd_kafka_t *client, int code, const char *reason, void *data)
{
    Producer *producer = data;
    bool is_login = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    /* A vaguer error often follows the one that names the cause. */
    if (producer->trouble != NULL &&
        (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || (producer->login_failed && !is_login)))
        return;
    g_free(producer->trouble);
    producer->trouble = kafka_describe(&producer->config->cluster, code, reason);
    producer->login_failed = is_login;
}

static rd_kafka_conf_t *conf_new(const KafkaSinkConfig *config, bool batches, GError **error)
{
    g_autofree char *timeout_ms = g_strdup_printf("%" PRId64, config->timeout_us / MILLISECOND);
    g_autofree char *socket_ms = g_strdup_printf("%" PRId64, MIN(config->timeout_us, MINUTE) / MILLISECOND);
    g_autofree char *half_ms = g_strdup_printf("%" PRId64, config->timeout_us / MILLISECOND / 2);
    // clang-format off
    const char *const defaults[] = {
        "partitioner", KAFKA_JAVA_PARTITIONER,
        "linger.ms", G_STRINGIFY(LINGER_MS),
        "message.max.bytes", "17000000", /* above any message, so that the broker decides */
        "request.timeout.ms", timeout_ms,
        "socket.timeout.ms", socket_ms,
        "socket.connection.setup.timeout.ms", socket_ms,
        "topic.metadata.propagation.max.ms", half_ms, /* a missing topic is named before the attempt times out */
        NULL};
    const char *const fixed[] = {
        "enable.idempotence", "true",
        "acks", "all",
        "message.timeout.ms", timeout_ms,
        batches ? NULL : "batch.num.messages", "1",
        NULL};
    // clang-format on
    return kafka_conf_new(&config->cluster, defaults, fixed, error);
}

bool producer_check(const KafkaSinkConfig *config, GError **error)
{
    rd_kafka_conf_t *conf = conf_new(config, true, error);
    return conf != NULL && kafka_conf_try(&config->cluster, RD_KAFKA_PRODUCER, conf, error);
}

static void announce_news(rd_kafka_t *client, int fd)
{
    static const uint64_t ONE = 1;
    rd_kafka_queue_t *queue = rd_kafka_queue_get_main(client);
    rd_kafka_queue_io_event_enable(queue, fd, &ONE, sizeof ONE);
    rd_kafka_queue_destroy(queue);
}

static bool open_client(Producer *producer, GError **error)
{
    rd_kafka_conf_t *conf = conf_new(producer->config, producer->suspects != NULL, error);
    if (conf == NULL)
        return false;
    rd_kafka_conf_set_opaque(conf, producer);
    rd_kafka_conf_set_dr_msg_cb(conf, take_report);
    rd_kafka_conf_set_error_cb(conf, take_error);
    producer->client = kafka_client_new(&producer->config->cluster, RD_KAFKA_PRODUCER, conf, error);
    if (producer->client != NULL)
        announce_news(producer->client, producer->news_fd);
    return producer->client != NULL;
}

static void release_topic(G_GNUC_UNUSED void *name, void *topic, G_GNUC_UNUSED void *unused)
{
    kafka_topic_release(topic);
}

/* The client reads payloads in place, so what it has not reported ends only once it is gone. */
static void close_client(Producer *producer, const char *why)
{
    if (producer->client == NULL)
        return;
    g_hash_table_foreach(producer->topics, release_topic, NULL);
    rd_kafka_destroy(g_steal_pointer(&producer->client));
    while (!g_queue_is_empty(&producer->open))
        end(producer, forget(producer, producer->open.head->data), OUTCOME_UNKNOWN, g_strdup(why));
    g_ptr_array_set_size(producer->free_gates, 0);
    g_hash_table_remove_all(producer->topics);
}

static KafkaTopic *topic_for(Producer *producer, const Message *message)
{
    const char *name = producer->config->topic != NULL ? producer->config->topic : message->topic;
    KafkaTopic *topic = g_hash_table_lookup(producer->topics, name);
    if (topic == NULL && (topic = kafka_topic_new(producer->client, name)) != NULL)
        g_hash_table_insert(producer->topics, g_strdup(name), topic);
    return topic;
}

static void add_header(const char *name, const char *value, void *headers)
{
    rd_kafka_header_add(headers, name, -1, value, -1);
}

static void produce(Producer *producer, const KafkaTopic *topic, Pending *pending)
{
    const Message *message = pending->delivery->messages[0];
    rd_kafka_headers_t *headers = rd_kafka_headers_new(USUAL_HEADERS);
    event_visit_headers(message, "ce_", producer->scratch, add_header, headers);
    bool tombstone =
        message->payload.length == 0 && g_strcmp0(message_header(message, EVENT_TOMBSTONE_HEADER), "true") == 0;
    void *value = tombstone ? NULL : (void *)message->payload.data;
    size_t key_length = message->key != NULL ? strlen(message->key) : 0;
    rd_kafka_resp_err_t code =
        rd_kafka_producev(producer->client, RD_KAFKA_V_RKT(topic->handle), RD_KAFKA_V_KEY(message->key, key_length),
                          RD_KAFKA_V_VALUE(value, message->payload.length), RD_KAFKA_V_HEADERS(headers),
                          RD_KAFKA_V_OPAQUE(pending), RD_KAFKA_V_END);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        rd_kafka_headers_destroy(headers);
        fail(producer, forget(producer, pending), code);
        return;
    }
    producer->lingers = true;
    if (pending->gate != NULL)
        pending->gate->unanswered++;
}

void producer_send(Producer *producer, Delivery *delivery)
{
    g_assert(delivery->count == 1);
    g_autoptr(GError) error = NULL;
    if (producer->client == NULL && !open_client(producer, &error)) {
        end(producer, delivery, OUTCOME_UNAVAILABLE, g_strdup(error->message));
        return;
    }
    KafkaTopic *topic = topic_for(producer, delivery->messages[0]);
    if (topic == NULL) {
        fail(producer, delivery, rd_kafka_last_error());
        return;
    }
    Gate *gate = kafka_topic_gate(topic, delivery->messages[0]);
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){delivery, gate, {.data = pending}, {.data = pending}};
    g_queue_push_tail_link(&producer->open, &pending->open_link);
    if (gate == NULL) {
        produce(producer, topic, pending);
        return;
    }
    if (gate->unanswered == 0 && g_queue_is_empty(&gate->waiting))
        g_ptr_array_add(producer->free_gates, gate);
    g_queue_push_tail_link(&gate->waiting, &pending->waiting_link);
}

static void open_gates(Producer *producer)
{
    for (guint i = 0; i < producer->free_gates->len; i++) {
        Gate *gate = producer->free_gates->pdata[i];
        while (!g_queue_is_empty(&gate->waiting))
            produce(producer, gate->topic, g_queue_pop_head_link(&gate->waiting)->data);
    }
    g_ptr_array_set_size(producer->free_gates, 0);
}

static void take_reports(Producer *producer)
{
    while (rd_kafka_poll(producer->client, 0) > 0)
        continue;
}

/*
 * The linger lets records that go in together leave together. Once they are all in, it only delays their keys. The
 * client ignores it for as long as a flush waits, which is until all is answered.
 */
static void end_linger(Producer *producer)
{
    producer->lingers = false;
    rd_kafka_flush(producer->client, LINGER_MS);
    take_reports(producer);
    if (producer->free_gates->len > 0)
        eventfd_write(producer->news_fd, 1);
}

void producer_serve(Producer *producer)
{
    if (producer->client == NULL)
        return;
    take_reports(producer);
    open_gates(producer);
    if (producer->lingers && !producer->has_users_linger)
        end_linger(producer);
    char reason[256] = "";
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(producer->client, reason, sizeof reason);
    if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR) {
        g_autofree char *why = kafka_describe(&producer->config->cluster, fatal, reason);
        close_client(producer, why);
    } else if (g_hash_table_size(producer->topics) > MAX_TOPICS && g_queue_is_empty(&producer->open)) {
        close_client(producer, NULL);
    }
}

Producer *producer_new(const KafkaSinkConfig *config, int news_fd, GPtrArray *ended, GPtrArray *suspects)
{
    const char *const *properties = (const char *const *)config->cluster.properties;
    Producer *producer = g_new(Producer, 1);
    *producer = (Producer){
        config,
        news_fd,
        ended,
        suspects,
        .topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)kafka_topic_free),
        .free_gates = g_ptr_array_new(),
        .scratch = g_string_new(NULL),
        .has_users_linger =
            g_strv_contains(properties, "linger.ms") || g_strv_contains(properties, "queue.buffering.max.ms"),
    };
    return producer;
}

void producer_free(Producer *producer)
{
    close_client(producer, "stopped: the relay ended before Kafka answered");
    g_hash_table_unref(producer->topics);
    g_ptr_array_unref(producer->free_gates);
    g_string_free(producer->scratch, true);
    g_free(producer->trouble);
    g_free(producer);
}
