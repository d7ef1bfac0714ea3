#include "sink/rocketmq/producer.h"

#include "sink/rocketmq/properties.h"
#include "sink/rocketmq/request.h"
#include "sink/rocketmq/topics.h"

#define BATCH_MAX_MESSAGES 512
#define BATCH_MAX_BYTES (512 * KIB)
#define RECORD_MAX_BYTES MIB /* a larger message comes alone */
/* A broker adds a few properties, and in a batch it does not check that all still fit in 32 KiB. */
#define BATCH_MAX_PROPERTIES_BYTES (30 * KIB)
#define HEADER_ROOM (256 * KIB) /* in a frame, for properties as JSON */
#define BUSY_PAUSE_US (100 * MILLISECOND)

typedef struct {
    Delivery *delivery;
    int64_t deadline_us;
    int64_t ready_at_us;
    unsigned max_batch; /* in attempts */
    bool looked_again;  /* for its queue, which it does only once */
} Attempt;

typedef struct {
    RocketProducer *producer;
    char *topic;
    char *broker_name;
    GArray *attempts; /* Attempt */
    size_t messages;
    unsigned max_batch;
    int64_t deadline_us;

    /* Until it is sent. */
    RocketQueue queue;
    bool may_create;
    GString *body;
} Batch;

struct RocketProducer {
    const RocketSinkConfig *config;
    RocketLinks *links;
    RocketTopics *topics;
    GPtrArray *ended;
    GArray *waiting;     /* Attempt: for the name servers, or for its time */
    GHashTable *filling; /* Batch, by its queue; empty between turns */
    uint32_t keyless_turn;
    GString *topic_name, *properties, *records, *scratch;
    bool stopping;
};

static guint hash_queue(const void *data)
{
    const RocketQueue *queue = data;
    return g_direct_hash(queue->broker) + (guint)queue->id;
}

static gboolean same_queue(const void *one, const void *other)
{
    const RocketQueue *queues[] = {one, other};
    return queues[0]->broker == queues[1]->broker && queues[0]->id == queues[1]->id;
}

RocketProducer *rocket_producer_new(const RocketSinkConfig *config, GPtrArray *ended)
{
    RocketProducer *producer = g_new(RocketProducer, 1);
    RocketLinks *links = rocket_links_new(config);
    *producer = (RocketProducer){
        .config = config,
        .links = links,
        .topics = rocket_topics_new(config, links),
        .ended = ended,
        .waiting = g_array_new(false, false, sizeof(Attempt)),
        .filling = g_hash_table_new(hash_queue, same_queue),
        .topic_name = g_string_new(NULL),
        .properties = g_string_new(NULL),
        .records = g_string_new(NULL),
        .scratch = g_string_new(NULL),
    };
    return producer;
}

void rocket_producer_add(RocketProducer *producer, GPtrArray *deliveries)
{
    int64_t now_us = g_get_monotonic_time();
    for (guint i = 0; i < deliveries->len; i++) {
        Attempt attempt = {deliveries->pdata[i], now_us + producer->config->timeout_us, now_us, BATCH_MAX_MESSAGES};
        g_array_append_val(producer->waiting, attempt);
    }
    g_ptr_array_set_size(deliveries, 0);
}

/* The others have the same key and go to the same topic. */
static const Message *message_of(const Attempt *attempt)
{
    return attempt->delivery->messages[0];
}

static void finish(RocketProducer *producer, const Attempt *attempt, Outcome outcome, bool permanent, const char *error)
{
    attempt->delivery->outcome = outcome;
    attempt->delivery->permanent = permanent;
    attempt->delivery->blames_first = true;
    attempt->delivery->error = g_strdup(error);
    g_ptr_array_add(producer->ended, attempt->delivery);
}

/* The relay sends its messages again, fewer at a time. */
static void refuse_run(RocketProducer *producer, const Attempt *attempt, const char *error)
{
    finish(producer, attempt, OUTCOME_REJECTED, false, error);
    attempt->delivery->blames_first = false;
}

/* Whether the attempt goes on. It does so only with time to spare, so that it can still end with the true cause. */
static bool apply_remedy(const RocketProducer *producer, Attempt *attempt, RocketRemedy remedy, unsigned batch_size,
                         int64_t now_us)
{
    if (remedy == REMEDY_SPLIT && batch_size > 1) {
        attempt->max_batch = (batch_size + 1) / 2;
        return true;
    }
    if (attempt->deadline_us - now_us < producer->config->timeout_us / 2 || producer->stopping)
        return false;
    if (remedy == REMEDY_WAIT) {
        attempt->ready_at_us = now_us + BUSY_PAUSE_US;
        return true;
    }
    if (remedy != REMEDY_LOOK_UP || attempt->looked_again)
        return false;
    attempt->ready_at_us = now_us;
    attempt->looked_again = true;
    return true;
}

static void batch_ended(const RocketEnd *end, void *data)
{
    Batch *batch = data;
    RocketProducer *producer = batch->producer;
    RocketVerdict verdict = rocket_judge_send(producer->config, end);
    int64_t now_us = g_get_monotonic_time();
    if (end->reply != NULL && end->reply->code == ROCKET_NO_TOPIC)
        rocket_topics_forget_broker(producer->topics, batch->topic, batch->broker_name);
    else if (verdict.outcome == OUTCOME_UNAVAILABLE || verdict.outcome == OUTCOME_UNKNOWN)
        rocket_topics_doubt(producer->topics, batch->topic, batch->broker_name);

    for (guint i = 0; i < batch->attempts->len; i++) {
        Attempt *attempt = &g_array_index(batch->attempts, Attempt, i);
        if (apply_remedy(producer, attempt, verdict.remedy, batch->attempts->len, now_us))
            g_array_append_val(producer->waiting, *attempt);
        else if (verdict.remedy == REMEDY_SPLIT && attempt->delivery->count > 1)
            refuse_run(producer, attempt, verdict.error);
        else
            finish(producer, attempt, verdict.outcome, verdict.permanent, verdict.error);
    }
    g_free(verdict.error);
    g_array_unref(batch->attempts);
    g_free(batch->topic);
    g_free(batch->broker_name);
    g_free(batch);
}

/* A message alone goes as no batch: only then does the broker check it, and say what is wrong. */
static void batch_send(Batch *batch)
{
    RocketProducer *producer = batch->producer;
    RocketPlace place = {batch->topic, batch->broker_name, batch->queue.id, batch->may_create};
    int32_t id = rocket_links_next_id(producer->links);
    GString *frame = NULL;
    if (batch->messages > 1) {
        frame = rocket_request_batch(producer->config, id, &place, (Bytes){batch->body->str, batch->body->len});
    } else {
        const Message *message = message_of(&g_array_index(batch->attempts, Attempt, 0));
        g_autoptr(GString) properties = g_string_new(NULL);
        rocket_write_properties(properties, message, producer->scratch);
        frame = rocket_request_one(producer->config, id, &place, properties->str, message->payload);
    }
    g_string_free(g_steal_pointer(&batch->body), true);
    rocket_links_call(producer->links, batch->queue.broker->address, id, frame, batch->deadline_us, batch_ended, batch);
}

static Batch *batch_new(RocketProducer *producer, const RocketTopic *topic, RocketQueue queue)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){
        .producer = producer,
        .topic = g_strdup(topic->name),
        .broker_name = g_strdup(queue.broker->name),
        .attempts = g_array_new(false, false, sizeof(Attempt)),
        .max_batch = BATCH_MAX_MESSAGES,
        .deadline_us = NEVER,
        .queue = queue,
        .may_create = topic->layout->is_planned,
        .body = g_string_new(NULL),
    };
    return batch;
}

/* False if one of them cannot go in a batch. */
static bool write_records(RocketProducer *producer, const Delivery *delivery)
{
    GString *properties = producer->properties;
    g_string_truncate(producer->records, 0);
    for (size_t i = 0; i < delivery->count; i++) {
        Bytes payload = delivery->messages[i]->payload;
        rocket_write_properties(properties, delivery->messages[i], producer->scratch);
        if (properties->len > BATCH_MAX_PROPERTIES_BYTES || payload.length == 0 || payload.length > RECORD_MAX_BYTES)
            return false;
        rocket_append_record(producer->records, (Bytes){properties->str, properties->len}, payload);
    }
    return true;
}

/* A broker stores a batch whole or not at all, so the messages of a delivery are never parted (G4). */
static void board(RocketProducer *producer, const Attempt *attempt, const RocketTopic *topic, RocketQueue queue)
{
    bool has_records = write_records(producer, attempt->delivery);
    if (!has_records && attempt->delivery->count > 1) {
        refuse_run(producer, attempt, "batch refused: one of its messages must go alone");
        return;
    }
    bool alone = attempt->max_batch == 1 || !has_records;
    Batch *batch = alone ? NULL : g_hash_table_lookup(producer->filling, &queue);
    if (batch == NULL) {
        batch = batch_new(producer, topic, queue);
        if (!alone)
            g_hash_table_insert(producer->filling, &batch->queue, batch);
    }
    g_array_append_val(batch->attempts, *attempt);
    g_string_append_len(batch->body, producer->records->str, (gssize)producer->records->len);
    batch->messages += attempt->delivery->count;
    batch->max_batch = MIN(batch->max_batch, attempt->max_batch);
    batch->deadline_us = MIN(batch->deadline_us, attempt->deadline_us);
    if (!alone) {
        if (batch->attempts->len < batch->max_batch && batch->messages < BATCH_MAX_MESSAGES &&
            batch->body->len < BATCH_MAX_BYTES)
            return;
        g_hash_table_remove(producer->filling, &queue);
    }
    producer->keyless_turn += message_of(attempt)->key == NULL;
    batch_send(batch);
}

/* What a broker would not explain, or would take in a way that nobody meant. */
static const char *why_unsendable(const RocketSinkConfig *config, const Message *message)
{
    if (message->payload.length == 0)
        return "message refused: RocketMQ takes no empty payload";
    if (message->payload.length > ROCKET_MAX_FRAME_BYTES - HEADER_ROOM)
        return "message refused: too large for a RocketMQ request";
    if (config->topic == NULL && message->topic[0] == '%')
        return "topic refused: names that start with % are consumers' retry and dead letter queues";
    return NULL;
}

/* False if it has to wait. */
static bool dispatch(RocketProducer *producer, Attempt *attempt, int64_t now_us)
{
    const RocketSinkConfig *config = producer->config;
    const Message *message = message_of(attempt);
    const char *defect = why_unsendable(config, message);
    if (defect != NULL) {
        finish(producer, attempt, OUTCOME_REJECTED, true, defect);
        return true;
    }
    if (now_us >= attempt->deadline_us) {
        finish(producer, attempt, OUTCOME_UNAVAILABLE, false, "timeout: no queue was found in time");
        return true;
    }
    if (now_us < attempt->ready_at_us)
        return false;
    const char *name = config->topic != NULL ? config->topic : rocket_topic_of(message, producer->topic_name);
    const RocketTopic *topic =
        rocket_topics_find(producer->topics, name, attempt->ready_at_us, attempt->looked_again, now_us);
    if (topic == NULL)
        return false;
    if (topic->layout == NULL) {
        finish(producer, attempt, topic->failure.outcome, topic->failure.permanent, topic->failure.error);
        return true;
    }
    RocketQueue queue = message->key != NULL ? rocket_layout_queue_of(topic->layout, message->key)
                                             : rocket_layout_any_queue(topic->layout, producer->keyless_turn, now_us);
    if (queue.broker != NULL && queue.broker->address != NULL) {
        board(producer, attempt, topic, queue);
    } else if (apply_remedy(producer, attempt, REMEDY_LOOK_UP, 1, now_us)) {
        attempt->ready_at_us = now_us + 1; /* so that the next turn comes at once, and asks */
        return false;
    } else {
        finish(producer, attempt, OUTCOME_UNAVAILABLE, false,
               queue.broker != NULL ? "broker not available: it is down, or has no master" : "no queue takes writes");
    }
    return true;
}

static gboolean send_filled(G_GNUC_UNUSED void *queue, void *batch, G_GNUC_UNUSED void *unused)
{
    batch_send(batch);
    return true;
}

void rocket_producer_turn(RocketProducer *producer, int wake_fd)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t until_us = NEVER;
    guint kept = 0;
    for (guint i = 0; i < producer->waiting->len; i++) {
        Attempt attempt = g_array_index(producer->waiting, Attempt, i);
        if (dispatch(producer, &attempt, now_us))
            continue;
        until_us = MIN(until_us, attempt.ready_at_us > now_us ? attempt.ready_at_us : attempt.deadline_us);
        g_array_index(producer->waiting, Attempt, kept++) = attempt;
    }
    g_array_set_size(producer->waiting, kept);
    if (g_hash_table_foreach_remove(producer->filling, send_filled, NULL) > 0)
        producer->keyless_turn++;
    rocket_links_turn(producer->links, producer->ended->len > 0 ? 0 : until_us, wake_fd);
}

void rocket_producer_free(RocketProducer *producer)
{
    producer->stopping = true;
    rocket_topics_stop(producer->topics);
    rocket_links_free(producer->links);
    for (guint i = 0; i < producer->waiting->len; i++)
        finish(producer, &g_array_index(producer->waiting, Attempt, i), OUTCOME_UNKNOWN, false,
               "cancelled: outboxd is stopping");
    rocket_topics_free(producer->topics);
    g_array_unref(producer->waiting);
    g_hash_table_unref(producer->filling);
    g_string_free(producer->topic_name, true);
    g_string_free(producer->properties, true);
    g_string_free(producer->records, true);
    g_string_free(producer->scratch, true);
    g_free(producer);
}
