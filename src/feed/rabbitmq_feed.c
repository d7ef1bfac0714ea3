/* Consumes a RabbitMQ queue. To keep its order, only one consumer works at a time, and the others stand by. */
#include "feed/feed.h"
#include "feed/rabbitmq_record.h"
#include "rabbit/session.h"

#define PREFETCH (2 * FEED_BATCH_RECORDS) /* so that the next batch comes during a commit */
#define STANDBY_POLL_US (500 * MILLISECOND)

typedef struct {
    const RabbitFeedConfig *config;
    RabbitTarget target;
    bool exclusive_was_refused;
} RabbitFeed;

typedef struct {
    RabbitFeed *source;
    Feed *feed;
    Wire *wire;
    bool was_refused; /* as the exclusive consumer, which is no failure */
} Consumer;

static bool goes_on(void *feed)
{
    return !feed_is_stopping(feed);
}

static Patience patience_for(const Consumer *consumer, int64_t wait_us)
{
    return (Patience){g_get_monotonic_time() + wait_us, feed_stop_fd(consumer->feed), goes_on, consumer->feed};
}

static void *call(const Consumer *consumer, amqp_method_number_t id, void *fields, amqp_method_number_t answer,
                  GError **error)
{
    Patience patience = patience_for(consumer, consumer->source->config->endpoint.timeout_us);
    return rabbit_call(consumer->wire, id, fields, answer, &patience, error);
}

static bool check_frame(const amqp_frame_t *frame, GError **error)
{
    if (rabbit_is_method(frame, AMQP_BASIC_CANCEL_METHOD))
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "cancelled by the broker: the queue was deleted, or has moved");
    return rabbit_check_open(frame, error);
}

static bool idle(const Consumer *consumer, int64_t wait_us, GError **error)
{
    for (Patience patience = patience_for(consumer, wait_us); patience_lasts(&patience);) {
        amqp_frame_t frame;
        if (!wire_take(consumer->wire, &frame, error) || !check_frame(&frame, error) ||
            (frame.frame_type == 0 && !wire_wait(consumer->wire, patience.wake_fd, patience.until_us, error)))
            return false;
    }
    return true;
}

/* Quorum queues ignore a wish to be the exclusive consumer, so it looks before it asks. */
static bool await_turn(const Consumer *consumer, GError **error)
{
    const char *name = consumer->source->config->queue;
    amqp_queue_declare_t look = {.queue = amqp_cstring_bytes(name), .passive = true};
    for (bool first = true; !feed_is_stopping(consumer->feed); first = false) {
        const amqp_queue_declare_ok_t *queue =
            call(consumer, AMQP_QUEUE_DECLARE_METHOD, &look, AMQP_QUEUE_DECLARE_OK_METHOD, error);
        if (queue == NULL || queue->consumer_count == 0)
            return queue != NULL;
        consumer->source->exclusive_was_refused = false;
        feed_note_contact(consumer->feed, false);
        if (first)
            feed_announce(consumer->feed, "standing by, as queue %s has another consumer", name);
        if (!idle(consumer, STANDBY_POLL_US, error))
            return false;
    }
    return outbox_fail(error, OUTBOX_ERROR_FAILED, "stopped");
}

/* A queue with x-single-active-consumer takes no exclusive one, even while it has no other, and needs none. */
static bool subscribe(Consumer *consumer, GError **error)
{
    RabbitFeed *source = consumer->source;
    if (call(consumer, AMQP_BASIC_QOS_METHOD, &(amqp_basic_qos_t){.prefetch_count = PREFETCH}, AMQP_BASIC_QOS_OK_METHOD,
             error) == NULL ||
        !await_turn(consumer, error))
        return false;
    amqp_basic_consume_t consume = {.queue = amqp_cstring_bytes(source->config->queue),
                                    .exclusive = !source->exclusive_was_refused};
    bool subscribed = call(consumer, AMQP_BASIC_CONSUME_METHOD, &consume, AMQP_BASIC_CONSUME_OK_METHOD, error) != NULL;
    consumer->was_refused = !subscribed && g_str_has_suffix((*error)->message, "in exclusive use");
    source->exclusive_was_refused = consumer->was_refused;
    if (!subscribed)
        return false;
    feed_note_contact(consumer->feed, true);
    feed_announce(consumer->feed, "consuming queue %s", source->config->queue);
    return true;
}

/*
 * It goes on trying even once the connection is lost. To consume again while the database is down would count towards a
 * quorum queue's delivery limit, past which the broker drops messages.
 */
static bool commit_and_acknowledge(const Consumer *consumer, uint64_t tag, GError **error)
{
    bool is_connected = true;
    while (!feed_commit(consumer->feed)) {
        if (feed_is_stopping(consumer->feed))
            return is_connected;
        is_connected = is_connected && wire_flush(consumer->wire, error);
    }
    if (!is_connected)
        return false;
    wire_put_method(consumer->wire, RABBIT_CHANNEL, AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){tag, .multiple = true});
    return wire_flush(consumer->wire, error);
}

/* Adds records until the batch is full or no more have come, and sets the tag of the last. It waits for the first. */
static bool gather(const Consumer *consumer, Assembly *assembly, uint64_t *tag, GError **error)
{
    while (!feed_is_stopping(consumer->feed)) {
        if (!wire_has_input(consumer->wire) &&
            !wire_wait(consumer->wire, feed_stop_fd(consumer->feed), *tag == 0 ? NEVER : 0, error))
            return false;
        if (!wire_has_input(consumer->wire) && *tag != 0)
            break;
        amqp_frame_t frame;
        if (!wire_take(consumer->wire, &frame, error) || !check_frame(&frame, error))
            return false;
        const Record *record = assembly_take(assembly, &frame, tag);
        if (record != NULL && !feed_add(consumer->feed, record))
            break;
    }
    return true;
}

static bool consume(const Consumer *consumer, GError **error)
{
    g_autoptr(Assembly) assembly = assembly_new(consumer->source->config);
    while (!feed_is_stopping(consumer->feed)) {
        uint64_t tag = 0;
        if (!gather(consumer, assembly, &tag, error) || (tag != 0 && !commit_and_acknowledge(consumer, tag, error)))
            return false;
    }
    return true;
}

static void run(void *state, Feed *feed)
{
    Consumer consumer = {state, feed};
    g_autoptr(GError) error = NULL;
    Patience patience = patience_for(&consumer, consumer.source->config->endpoint.timeout_us);
    consumer.wire = rabbit_connect(&consumer.source->target, &patience, &error);
    if (consumer.wire != NULL && subscribe(&consumer, &error) && consume(&consumer, &error))
        rabbit_close(g_steal_pointer(&consumer.wire));
    else if (!feed_is_stopping(feed) && !consumer.was_refused)
        feed_complain(feed, "%s", error->message);
    g_clear_pointer(&consumer.wire, wire_free);
}

static bool serves(const FeedConfig *config)
{
    return config->rabbitmq != NULL;
}

static void *open_feed(const FeedConfig *config, GError **error)
{
    g_autofree RabbitFeed *source = g_new(RabbitFeed, 1);
    *source = (RabbitFeed){config->rabbitmq};
    return rabbit_target_init(&source->target, &config->rabbitmq->endpoint, "feed", config->name, error)
               ? g_steal_pointer(&source)
               : NULL;
}

static void close_feed(void *state)
{
    rabbit_target_clear(&((RabbitFeed *)state)->target);
    g_free(state);
}

const FeedType RABBITMQ_FEED = {serves, open_feed, run, close_feed};
