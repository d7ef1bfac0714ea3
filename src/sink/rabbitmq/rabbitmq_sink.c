/* Delivery to a RabbitMQ exchange, with publisher confirms, over one connection for each route. */
#include <poll.h>

#include "rabbit/session.h"
#include "sink/rabbitmq/confirms.h"
#include "sink/rabbitmq/envelope.h"
#include "sink/sink_type.h"

#define NO_CONFIRM "timeout: the broker sent no confirm"
#define STOPPED "stopped: outboxd is shutting down"

typedef struct {
    const RouteConfig *route;
    RabbitTarget target;
} RabbitSink;

typedef struct {
    const RabbitSink *sink;
    Lane *lane;
    bool is_stopping;
    GPtrArray *arrivals;
    Confirms confirms;
    Envelope *envelope;

    Wire *wire;          /* or NULL */
    bool is_ready;       /* its channel is open, and confirms */
    bool has_worked;     /* it has confirmed a message */
    char *blocked_by;    /* why the broker has stopped reading from it; or NULL */
    int64_t heard_at_us; /* when anything but a heartbeat last came */
} Publisher;

static bool take_arrivals(void *data)
{
    Publisher *publisher = data;
    publisher->is_stopping |= !lane_take(publisher->lane, publisher->arrivals);
    int64_t deadline_us = g_get_monotonic_time() + publisher->sink->target.endpoint->timeout_us;
    for (guint i = 0; i < publisher->arrivals->len; i++)
        confirms_add(&publisher->confirms, publisher->arrivals->pdata[i], deadline_us);
    g_ptr_array_set_size(publisher->arrivals, 0);
    return !publisher->is_stopping;
}

/* After a connection that worked, another is tried at once: a cluster that loses a node then costs no retries. */
static void disconnect(Publisher *publisher, const char *reason)
{
    if (publisher->has_worked && !publisher->is_stopping) {
        confirms_expire(&publisher->confirms, g_get_monotonic_time(), reason);
        confirms_start_again(&publisher->confirms);
    } else {
        confirms_abandon(&publisher->confirms, reason);
    }
    g_clear_pointer(&publisher->wire, wire_free);
    publisher->is_ready = publisher->has_worked = false;
    g_clear_pointer(&publisher->blocked_by, g_free);
}

static void ask_for_confirms(Wire *wire)
{
    wire_put_method(wire, RABBIT_CHANNEL, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0});
}

static bool connect_to_broker(Publisher *publisher, GError **error)
{
    Patience patience = {confirms_deadline(&publisher->confirms), lane_fd(publisher->lane), take_arrivals, publisher};
    publisher->wire = rabbit_connect(&publisher->sink->target, &patience, error);
    if (publisher->wire == NULL)
        return false;
    ask_for_confirms(publisher->wire);
    publisher->heard_at_us = g_get_monotonic_time();
    return true;
}

static void publish(Publisher *publisher)
{
    if (!publisher->is_ready || publisher->blocked_by != NULL)
        return;
    const Message *message = NULL;
    while (!wire_is_full(publisher->wire) && (message = confirms_next(&publisher->confirms)) != NULL) {
        const char *defect = envelope_put(publisher->envelope, message, publisher->wire);
        if (defect == NULL)
            confirms_publish_next(&publisher->confirms);
        else
            confirms_refuse_next(&publisher->confirms, defect);
    }
}

static void note_block(Publisher *publisher, const amqp_connection_blocked_t *blocked)
{
    g_free(publisher->blocked_by);
    publisher->blocked_by = blocked != NULL ? rabbit_explain("the broker blocks publishers", blocked->reason) : NULL;
    if (blocked != NULL)
        g_warning("route %s: %s", publisher->sink->route->name, publisher->blocked_by);
    else
        g_message("route %s: the broker takes messages again", publisher->sink->route->name);
}

static bool take_frames(Publisher *publisher, GError **error)
{
    Wire *wire = publisher->wire;
    for (amqp_frame_t frame; wire_take(wire, &frame, error);) {
        if (frame.frame_type == 0)
            return true;
        if (frame.frame_type != AMQP_FRAME_HEARTBEAT)
            publisher->heard_at_us = g_get_monotonic_time();
        publisher->has_worked |= rabbit_is_method(&frame, AMQP_BASIC_ACK_METHOD);
        confirms_take_frame(&publisher->confirms, &frame);
        if (rabbit_is_method(&frame, AMQP_CHANNEL_CLOSE_METHOD)) {
            publisher->is_ready = false;
            wire_put_method(wire, RABBIT_CHANNEL, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
            wire_put_method(wire, RABBIT_CHANNEL, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0});
        } else if (rabbit_is_method(&frame, AMQP_CHANNEL_OPEN_OK_METHOD)) {
            ask_for_confirms(wire);
        } else if (rabbit_is_method(&frame, AMQP_CONFIRM_SELECT_OK_METHOD)) {
            publisher->is_ready = true;
        } else if (rabbit_is_method(&frame, AMQP_CONNECTION_BLOCKED_METHOD)) {
            note_block(publisher, frame.payload.method.decoded);
        } else if (rabbit_is_method(&frame, AMQP_CONNECTION_UNBLOCKED_METHOD)) {
            note_block(publisher, NULL);
        } else if (!rabbit_check_open(&frame, error)) {
            return false;
        }
    }
    return false;
}

/*
 * A connection is kept if it still answers for other messages, or is blocked: the broker would not notice the close,
 * and would block the next one too.
 */
static bool check_deadlines(Publisher *publisher, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us < confirms_deadline(&publisher->confirms))
        return true;
    if (publisher->blocked_by == NULL &&
        now_us - publisher->heard_at_us >= publisher->sink->target.endpoint->timeout_us)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, NO_CONFIRM);
    confirms_expire(&publisher->confirms, now_us, publisher->blocked_by != NULL ? publisher->blocked_by : NO_CONFIRM);
    return true;
}

static bool turn(Publisher *publisher, GError **error)
{
    if (publisher->wire == NULL && confirms_deadline(&publisher->confirms) == NEVER) {
        poll(&(struct pollfd){lane_fd(publisher->lane), POLLIN, 0}, 1, -1);
        return true;
    }
    if ((publisher->wire == NULL && !connect_to_broker(publisher, error)) || !take_frames(publisher, error))
        return false;
    publish(publisher);
    lane_report(publisher->lane, publisher->confirms.ended);
    return wire_wait(publisher->wire, lane_fd(publisher->lane), confirms_deadline(&publisher->confirms), error) &&
           take_frames(publisher, error) && check_deadlines(publisher, error);
}

static void run(void *state, Lane *lane)
{
    const RabbitSink *sink = state;
    Publisher publisher = {sink, lane, .arrivals = g_ptr_array_new(), .envelope = envelope_new(sink->route->rabbitmq)};
    confirms_init(&publisher.confirms);
    while (take_arrivals(&publisher)) {
        g_autoptr(GError) error = NULL;
        if (!turn(&publisher, &error))
            disconnect(&publisher, publisher.is_stopping ? STOPPED : error->message);
        lane_report(lane, publisher.confirms.ended);
    }
    if (publisher.wire != NULL && publisher.blocked_by == NULL && confirms_deadline(&publisher.confirms) == NEVER)
        rabbit_close(g_steal_pointer(&publisher.wire));
    disconnect(&publisher, STOPPED);
    lane_report(lane, publisher.confirms.ended);
    confirms_clear(&publisher.confirms);
    envelope_free(publisher.envelope);
    g_ptr_array_unref(publisher.arrivals);
}

static bool serves(const RouteConfig *route)
{
    return route->rabbitmq != NULL;
}

static void *open_sink(G_GNUC_UNUSED Senders *senders, G_GNUC_UNUSED const Config *config, const RouteConfig *route,
                       GError **error)
{
    g_autofree RabbitSink *sink = g_new(RabbitSink, 1);
    sink->route = route;
    return rabbit_target_init(&sink->target, &route->rabbitmq->endpoint, "route", route->name, error)
               ? g_steal_pointer(&sink)
               : NULL;
}

static void close_sink(void *state)
{
    rabbit_target_clear(&((RabbitSink *)state)->target);
    g_free(state);
}

const SinkType RABBITMQ_SINK = {.serves = serves, .open = open_sink, .run = run, .close = close_sink};
