/* What a kind of sink provides, and what the senders give it. Only this folder includes it. */
#pragma once

#include "http/client.h"
#include "sink/sink.h"

/* One of the sending threads. */
typedef struct Sender Sender;

typedef struct {
    bool (*serves)(const RouteConfig *route);

    /* Returns the state that `start` gets on every thread at once. The route outlives it. */
    void *(*open)(const RouteConfig *route, GError **error);

    /* On a sender's thread, and must not block. It ends in one call of sender_finish, on that thread. */
    void (*start)(void *state, Sender *sender, Sink *sink, Delivery *delivery);

    /* On any thread, once every delivery has ended. */
    void (*close)(void *state);
} SinkType;

extern const SinkType HTTP_SINK;

struct Sink {
    Senders *senders;
    Config *config;
    const SinkType *type;
    void *state;
};

HttpLoop *sender_loop(const Sender *sender);

/* Hands back a delivery whose outcome is set. The sink's state may be gone afterwards. */
void sender_finish(Sender *sender, Sink *sink, Delivery *delivery);
