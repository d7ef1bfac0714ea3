/* Where a topic's queues are, which RocketMQ calls its route, and which of them takes a key. No I/O. */
#pragma once

#include "core/message.h"

typedef struct {
    char *name;
    char *address;            /* of its master, as "host:port"; NULL while it has none */
    int queues;               /* that take writes; may be 0 */
    int64_t avoided_until_us; /* by messages with no key, after a failure */
    bool is_unlisted;         /* it is down, or has been removed */
} RocketBroker;

typedef struct {
    GArray *brokers; /* RocketBroker, by name */
    bool is_planned; /* the topic is yet to be created */
} RocketLayout;

typedef struct {
    RocketBroker *broker; /* NULL if no queue takes writes */
    int id;
} RocketQueue;

/* From the body of a name server's answer. NULL if it is malformed. */
RocketLayout *rocket_layout_parse(Bytes body);
void rocket_layout_free(RocketLayout *layout);

/* Turns the template topic's layout into the one that a new topic will have. */
void rocket_layout_plan(RocketLayout *layout);

/* Keeps the brokers that only the earlier one has, so that no key moves because a broker is down. */
void rocket_layout_inherit(RocketLayout *layout, const RocketLayout *earlier);

/* NULL if there is none of that name. */
RocketBroker *rocket_layout_broker(const RocketLayout *layout, const char *name);
void rocket_layout_remove(RocketLayout *layout, const char *name);

/* The queue that Java's SelectMessageQueueByHash picks for the key, which is UTF-8, as a String. */
RocketQueue rocket_layout_queue_of(const RocketLayout *layout, const char *key);

/* Each turn gives the next queue, of brokers that are listed and not avoided if there are any. */
RocketQueue rocket_layout_any_queue(const RocketLayout *layout, uint32_t turn, int64_t now_us);
