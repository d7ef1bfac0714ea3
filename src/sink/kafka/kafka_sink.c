/*
 * Delivery to Kafka. The broker refuses a batch of records as a whole, so those of a refused batch are sent again one
 * to a request, by a second producer, before any is blamed.
 */
#include <poll.h>

#include "config/kafka.h"
#include "sink/kafka/producer.h"
#include "sink/sink_type.h"

static bool serves(const RouteConfig *route)
{
    return route->kafka != NULL;
}

static void *open_sink(G_GNUC_UNUSED Senders *senders, G_GNUC_UNUSED const Config *config, const RouteConfig *route,
                       GError **error)
{
    return producer_check(route->kafka, error) ? route->kafka : NULL;
}

static void close_sink(G_GNUC_UNUSED void *state)
{
}

static void send_all(Producer *producer, GPtrArray *deliveries)
{
    for (guint i = 0; i < deliveries->len; i++)
        producer_send(producer, deliveries->pdata[i]);
    g_ptr_array_set_size(deliveries, 0);
    producer_serve(producer);
}

static void run(void *state, Lane *lane)
{
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    /* The producers wake this thread as the lane does. lane_take resets that before they are served. */
    Producer *batching = producer_new(state, lane_fd(lane), ended, suspects);
    Producer *single = producer_new(state, lane_fd(lane), ended, NULL);
    while (lane_take(lane, fresh)) {
        send_all(batching, fresh);
        send_all(single, suspects);
        lane_report(lane, ended);
        poll(&(struct pollfd){lane_fd(lane), POLLIN}, 1, -1);
    }
    for (guint i = 0; i < fresh->len; i++) {
        Delivery *delivery = fresh->pdata[i];
        delivery->outcome = OUTCOME_UNKNOWN;
        delivery->error = g_strdup("stopped: the relay ended before it was sent");
    }
    producer_free(batching);
    producer_free(single);
    lane_report(lane, fresh);
    lane_report(lane, ended);
}

const SinkType KAFKA_SINK = {.serves = serves, .open = open_sink, .run = run, .close = close_sink};
