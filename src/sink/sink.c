#include "config/built_with.h"
#include "sink/sink_type.h"

static const SinkType *const TYPES[] = {
    &HTTP_SINK,     &SQL_SINK, &ROCKETMQ_SINK,
#if HAVE_KAFKA
    &KAFKA_SINK,
#endif
#if HAVE_RABBITMQ
    &RABBITMQ_SINK,
#endif
};

static const SinkType *type_for(const RouteConfig *route)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++) {
        if (TYPES[i]->serves(route))
            return TYPES[i];
    }
    g_assert_not_reached();
}

Sink *sink_open(Senders *senders, Config *config, const RouteConfig *route, GError **error)
{
    const SinkType *type = type_for(route);
    void *state = type->open(senders, config, route, error);
    if (state == NULL) {
        g_prefix_error(error, "route \"%s\": ", route->name);
        return NULL;
    }
    Sink *sink = g_atomic_rc_box_new(Sink);
    *sink = (Sink){senders, config_ref(config), type, state};
    if (type->opened != NULL)
        type->opened(sink);
    return sink;
}

static void sink_clear(void *data)
{
    Sink *sink = data;
    sink->type->close(sink->state);
    config_unref(sink->config);
}

/* Each delivery on its way holds a reference too, or else the lane does. */
void sink_unref(Sink *sink)
{
    g_atomic_rc_box_release_full(sink, sink_clear);
}

void sink_close(Sink *sink)
{
    if (sink->lane != NULL)
        lane_retire(sink->lane);
    sink_unref(sink);
}
