/* What a kind of sink provides, and what the senders give it. Only this folder includes it. */
#pragma once

#include "http/client.h"
#include "sink/lane.h"
#include "sink/sink.h"
#include "sink/sql/targets.h"

/* One of the sending threads. */
typedef struct Sender Sender;

typedef struct {
    bool (*serves)(const RouteConfig *route);

    /* Returns the state that `start` gets on every thread at once. The route outlives it. */
    void *(*open)(Senders *senders, const Config *config, const RouteConfig *route, GError **error);

    /* For work in the background once it is open. May be NULL. */
    void (*opened)(Sink *sink);

    /* On a sender's thread, and must not block. It ends in sender_finish on that thread, or as senders_report says. */
    void (*start)(void *state, Sender *sender, Sink *sink, Delivery *delivery);

    /* In place of `start`: the whole life of a thread of the sink's own, as sink/lane.h says. */
    void (*run)(void *state, Lane *lane);

    /* On any thread, once every delivery has ended. */
    void (*close)(void *state);
} SinkType;

extern const SinkType HTTP_SINK;
extern const SinkType KAFKA_SINK;
extern const SinkType RABBITMQ_SINK;
extern const SinkType ROCKETMQ_SINK;
extern const SinkType SQL_SINK;

struct Sink {
    Senders *senders;
    Config *config;
    const SinkType *type;
    void *state;
    Lane *lane; /* or NULL */
};

void sink_unref(Sink *sink);

HttpLoop *sender_loop(const Sender *sender);
Targets *senders_targets(const Senders *senders);

/* Hands back a delivery from a thread of the sink's own. The caller then unrefs the sink, for the delivery. */
void senders_report(Senders *senders, Delivery *delivery);

/* Hands back a delivery whose outcome is set. The sink's state may be gone afterwards. */
void sender_finish(Sender *sender, Sink *sink, Delivery *delivery);
