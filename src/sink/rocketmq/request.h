/* Requests in RocketMQ's remoting protocol, as whole frames with a JSON header. No I/O. */
#pragma once

#include "config/rocketmq.h"
#include "core/message.h"

#define ROCKET_MAX_FRAME_BYTES (16 * MIB) /* servers hang up on a longer one */
#define ROCKET_TEMPLATE_TOPIC "TBW102"    /* on the brokers that create topics on demand */
#define ROCKET_NEW_TOPIC_QUEUES 4

typedef struct {
    const char *topic;
    const char *broker_name;
    int queue_id;
    bool may_create; /* the topic */
} RocketPlace;

GString *rocket_request_route(const RocketSinkConfig *config, int32_t id, const char *topic);
GString *rocket_request_one(const RocketSinkConfig *config, int32_t id, const RocketPlace *place,
                            const char *properties, Bytes payload);

/* The body is a run of records from rocket_append_record. */
GString *rocket_request_batch(const RocketSinkConfig *config, int32_t id, const RocketPlace *place, Bytes body);

void rocket_append_record(GString *body, Bytes properties, Bytes payload);
