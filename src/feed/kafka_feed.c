/*
 * Consumes Kafka topics as a member of a group.
 *
 * 1. An offset is stored, for the library to commit, only once the database has every record before it.
 * 2. A record that was polled is written, whoever has its partition by then, or else the consumer is closed. So a
 *    rebalance can repeat records, but can neither skip one nor let it overtake another.
 */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "core/error.h"
#include "feed/feed.h"
#include "sink/kafka/client.h"

#define POLL_MS 100
#define PROBE_MS 500
#define PROBE_GAP_US SECOND
#define CLOSE_US (2 * SECOND)
#define YIELD_AFTER_US (30 * SECOND) /* without the database; another member may be able to reach it */

typedef struct {
    const FeedConfig *config;
    Feed *feed;
    rd_kafka_t *client;
    rd_kafka_topic_partition_list_t *offsets; /* those that follow the batch */
    GArray *headers;                          /* RecordHeader; of one record, as are the names */
    GStringChunk *names;
    bool joined; /* the group has dealt out partitions, if maybe none to this member */
    bool broken;
    int64_t probe_due_us;
} Consumer;

// clang-format off
static const char *const DEFAULTS[] = {
    "session.timeout.ms", "10000", /* how long a dead instance keeps its partitions */
    "heartbeat.interval.ms", "1000",
    "socket.timeout.ms", "15000",
    "auto.commit.interval.ms", "200",
    "isolation.level", "read_committed",
    "check.crcs", "true",
    "queued.min.messages", "50000",
    "queued.max.messages.kbytes", "16384",
    "fetch.max.bytes", "4194304",
    NULL};
// clang-format on

static rd_kafka_conf_t *conf_new(const KafkaFeedConfig *config, GError **error)
{
    // clang-format off
    const char *const fixed[] = {
        "group.id", config->group,
        "enable.auto.offset.store", "false",
        "enable.auto.commit", "true",
        "auto.offset.reset", "earliest",
        "enable.partition.eof", "false",
        "log.queue", "true", /* so that every callback comes from a poll */
        NULL};
    // clang-format on
    return kafka_conf_new(&config->cluster, DEFAULTS, fixed, error);
}

/* Only the library's log tells that records were deleted unread, or that offsets are refused. */
static void take_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    const Consumer *consumer = rd_kafka_opaque(client);
    if (level <= 4 && (strcmp(facility, "OFFSET") == 0 || strcmp(facility, "COMMITFAIL") == 0))
        g_warning("feed %s: %s", consumer->config->name, text);
}

static void take_error(G_GNUC_UNUSED rd_kafka_t *client, int code, const char *reason, void *data)
{
    Consumer *consumer = data;
    /* The library would go on after records that it could not read. */
    consumer->broken |= code == RD_KAFKA_RESP_ERR__FATAL || code == RD_KAFKA_RESP_ERR__BAD_MSG ||
                        code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION || code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED ||
                        code == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* it follows the errors that say why */
        return;
    g_autofree char *text = kafka_describe(&consumer->config->kafka->cluster, code, reason);
    feed_complain(consumer->feed, "%s", text);
}

static bool write_batch(Consumer *consumer)
{
    if (!feed_commit(consumer->feed))
        return false;
    if (consumer->offsets->cnt > 0) {
        /* It fails for a partition that has gone to another member, who reads those records again. */
        rd_kafka_offsets_store(consumer->client, consumer->offsets);
        rd_kafka_topic_partition_list_destroy(consumer->offsets);
        consumer->offsets = rd_kafka_topic_partition_list_new(0);
    }
    return true;
}

static void rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t *partitions,
                      void *data)
{
    Consumer *consumer = data;
    bool gains = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (!gains && !consumer->broken)
        write_batch(consumer); /* spares the next owner the repeats */
    if (g_strcmp0(rd_kafka_rebalance_protocol(client), "COOPERATIVE") == 0) {
        rd_kafka_error_t *error =
            gains ? rd_kafka_incremental_assign(client, partitions) : rd_kafka_incremental_unassign(client, partitions);
        consumer->broken |= error != NULL;
        rd_kafka_error_destroy(error);
    } else {
        consumer->broken |= rd_kafka_assign(client, gains ? partitions : NULL) != RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    consumer->joined |= gains;
    feed_note_pause(consumer->feed); /* until the next probe */
    if (gains)
        feed_announce(consumer->feed, "assigned %d partitions", partitions->cnt);
}

/* CloudEvents attributes get the names that they have in the outbox, so that extensions go on over any sink. */
static void read_headers(Consumer *consumer, const rd_kafka_headers_t *headers, Record *record)
{
    g_array_set_size(consumer->headers, 0);
    g_string_chunk_clear(consumer->names);
    const char *name = NULL;
    const void *value = NULL;
    size_t length = 0;
    for (size_t i = 0; headers != NULL && !rd_kafka_header_get_all(headers, i, &name, &value, &length); i++) {
        RecordHeader header = {text_bytes(name), {value, length}};
        if (strcmp(name, "ce_type") == 0)
            record->topic = header.value;
        if (g_str_has_prefix(name, "ce_")) {
            char *renamed = g_string_chunk_insert(consumer->names, name);
            renamed[strlen("ce")] = '-';
            header.name.data = renamed;
        }
        g_array_append_val(consumer->headers, header);
    }
    record->headers = (const RecordHeader *)consumer->headers->data;
    record->header_count = consumer->headers->len;
}

/* False if the batch can take no more. */
static bool add_record(Consumer *consumer, const rd_kafka_message_t *message)
{
    const char *topic = rd_kafka_topic_name(message->rkt);
    /* The time tells it from the record that had its offset in a deleted topic, or has it in another cluster. */
    g_autofree char *place = g_strdup_printf("%s/%" PRId32 "/%" PRId64 "@%" PRId64, topic, message->partition,
                                             message->offset, rd_kafka_message_timestamp(message, NULL));
    Record record = {.source = topic,
                     .key = {message->key, message->key_len},
                     .idempotency_key = text_bytes(place),
                     .payload = {message->payload, message->len}};
    rd_kafka_headers_t *headers = NULL;
    rd_kafka_resp_err_t code = rd_kafka_message_headers(message, &headers);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT) {
        take_error(NULL, RD_KAFKA_RESP_ERR__BAD_MSG, place, consumer);
        return false;
    }
    read_headers(consumer, headers, &record);

    rd_kafka_topic_partition_t *next = rd_kafka_topic_partition_list_find(consumer->offsets, topic, message->partition);
    if (next == NULL)
        next = rd_kafka_topic_partition_list_add(consumer->offsets, topic, message->partition);
    next->offset = message->offset + 1;
    return feed_add(consumer->feed, &record);
}

static void gather(Consumer *consumer)
{
    bool has_room = true;
    for (int wait_ms = POLL_MS; has_room && !consumer->broken; wait_ms = 0) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer->client, wait_ms);
        if (message == NULL)
            return;
        if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            take_error(NULL, message->err, rd_kafka_message_errstr(message), consumer);
        else
            has_room = add_record(consumer, message);
        rd_kafka_message_destroy(message);
    }
}

/* The library tells of trouble but not of its end, and an idle topic brings no record to show that. */
static void probe(Consumer *consumer)
{
    if (feed_is_consuming(consumer->feed) || consumer->broken || g_get_monotonic_time() < consumer->probe_due_us)
        return;
    rd_kafka_topic_partition_list_t *partitions = NULL;
    if (rd_kafka_assignment(consumer->client, &partitions) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return;
    /* With no partitions it sends nothing, but still fails unless the group's coordinator is connected. */
    if (consumer->joined && rd_kafka_committed(consumer->client, partitions, PROBE_MS) == RD_KAFKA_RESP_ERR_NO_ERROR)
        feed_note_contact(consumer->feed, partitions->cnt > 0);
    rd_kafka_topic_partition_list_destroy(partitions);
    consumer->probe_due_us = g_get_monotonic_time() + PROBE_GAP_US;
}

static void consume(Consumer *consumer)
{
    while (!consumer->broken && !feed_is_stopping(consumer->feed)) {
        gather(consumer);
        for (int64_t until_us = g_get_monotonic_time() + YIELD_AFTER_US; !write_batch(consumer);) {
            if (feed_is_stopping(consumer->feed) || g_get_monotonic_time() > until_us)
                return;
        }
        probe(consumer);
    }
}

static bool join(Consumer *consumer, GError **error)
{
    const KafkaFeedConfig *config = consumer->config->kafka;
    rd_kafka_conf_t *conf = conf_new(config, error);
    if (conf == NULL)
        return false;
    rd_kafka_conf_set_opaque(conf, consumer);
    rd_kafka_conf_set_log_cb(conf, take_log);
    rd_kafka_conf_set_error_cb(conf, take_error);
    rd_kafka_conf_set_rebalance_cb(conf, rebalance);
    if ((consumer->client = kafka_client_new(&config->cluster, RD_KAFKA_CONSUMER, conf, error)) == NULL)
        return false;
    rd_kafka_poll_set_consumer(consumer->client);
    rd_kafka_set_log_queue(consumer->client, NULL);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(0);
    for (char **topic = config->topics; *topic != NULL; topic++)
        rd_kafka_topic_partition_list_add(topics, *topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer->client, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ||
           outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot subscribe: %s", rd_kafka_err2str(code));
}

static void *destroy(void *client)
{
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return NULL;
}

/* The library waits for a silent broker until its requests time out. It calls nothing of ours meanwhile. */
static void dispose(rd_kafka_t *client)
{
    pthread_t thread = 0;
    if (pthread_create(&thread, NULL, destroy, client) != 0) {
        destroy(client);
        return;
    }
    int64_t until_us = g_get_real_time() + CLOSE_US;
    if (pthread_timedjoin_np(thread, NULL, &(struct timespec){until_us / SECOND, until_us % SECOND * 1000}) != 0)
        pthread_detach(thread);
}

/* Commits the stored offsets and hands the partitions on, unless the broker is slow to answer. */
static void leave(Consumer *consumer)
{
    consumer->broken = true;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer->client);
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(consumer->client, queue));
    int64_t until_us = g_get_monotonic_time() + CLOSE_US;
    while (!rd_kafka_consumer_closed(consumer->client) && g_get_monotonic_time() < until_us) {
        /* Records may still come. They are left to the next owner. */
        rd_kafka_message_t *message = rd_kafka_consume_queue(queue, POLL_MS / 10);
        g_clear_pointer(&message, rd_kafka_message_destroy);
    }
    rd_kafka_queue_destroy(queue);
    dispose(consumer->client);
}

static void run(void *state, Feed *feed)
{
    g_autoptr(GArray) headers = g_array_new(false, false, sizeof(RecordHeader));
    g_autoptr(GStringChunk) names = g_string_chunk_new(KIB / 2);
    Consumer consumer = {state, feed, NULL, rd_kafka_topic_partition_list_new(0), headers, names};
    g_autoptr(GError) error = NULL;
    if (join(&consumer, &error))
        consume(&consumer);
    else
        feed_complain(feed, "%s", error->message);
    if (consumer.client != NULL)
        leave(&consumer);
    rd_kafka_topic_partition_list_destroy(consumer.offsets);
}

static bool serves(const FeedConfig *config)
{
    return config->kafka != NULL;
}

static void *open_feed(const FeedConfig *config, GError **error)
{
    rd_kafka_conf_t *conf = conf_new(config->kafka, error);
    bool works = conf != NULL && kafka_conf_try(&config->kafka->cluster, RD_KAFKA_CONSUMER, conf, error);
    return works ? (void *)config : NULL;
}

static void close_feed(G_GNUC_UNUSED void *state)
{
}

const FeedType KAFKA_FEED = {serves, open_feed, run, close_feed};
