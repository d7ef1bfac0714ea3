/* Delivery to RocketMQ, over its remoting protocol. */
#include "http/tls.h"
#include "sink/rocketmq/producer.h"
#include "sink/sink_type.h"

static bool serves(const RouteConfig *route)
{
    return route->rocketmq != NULL;
}

static void *open_sink(G_GNUC_UNUSED Senders *senders, G_GNUC_UNUSED const Config *config, const RouteConfig *route,
                       GError **error)
{
    /* libcurl reads the file only when it connects, which is too late to refuse the config. */
    if (route->rocketmq->ca_file != NULL) {
        SSL_CTX *context = tls_context_new(&(HttpEndpoint){.ca_file = route->rocketmq->ca_file}, error);
        if (context == NULL)
            return NULL;
        SSL_CTX_free(context);
    }
    return route->rocketmq;
}

static void close_sink(G_GNUC_UNUSED void *config)
{
}

static void run(void *config, Lane *lane)
{
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    RocketProducer *producer = rocket_producer_new(config, ended);
    while (lane_take(lane, fresh)) {
        rocket_producer_add(producer, fresh);
        rocket_producer_turn(producer, lane_fd(lane));
        lane_report(lane, ended);
    }
    rocket_producer_add(producer, fresh);
    rocket_producer_free(producer);
    lane_report(lane, ended);
}

const SinkType ROCKETMQ_SINK = {.serves = serves, .open = open_sink, .run = run, .close = close_sink};
