/* What the end of a call means for the messages in it. No I/O. */
#pragma once

#include "sink/rocketmq/links.h"
#include "sink/sink.h"

#define ROCKET_SUCCESS 0
#define ROCKET_NO_TOPIC 17

/* Each is safe, since the broker has stored nothing. */
typedef enum {
    REMEDY_NONE,
    REMEDY_WAIT,    /* it is busy */
    REMEDY_LOOK_UP, /* the queue may have moved */
    REMEDY_SPLIT,   /* one message of a batch may be to blame, or their size together */
} RocketRemedy;

typedef struct {
    Outcome outcome;
    bool permanent;
    RocketRemedy remedy;
    char *error; /* as in a Delivery; the caller frees it */
} RocketVerdict;

RocketVerdict rocket_judge_send(const RocketSinkConfig *config, const RocketEnd *end);

/* For a call to a name server that gave no layout. */
RocketVerdict rocket_judge_lookup(const RocketSinkConfig *config, const char *topic, const RocketEnd *end);
