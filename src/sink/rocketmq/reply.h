/* Reads the frames that RocketMQ's servers send. No I/O, and no trust in the input. */
#pragma once

#include <json.h>

#include "core/message.h"

#define ROCKET_MAX_REPLY_BYTES MIB

typedef struct {
    bool is_reply; /* servers also send requests, which a producer may ignore */
    int32_t id;
    int32_t code;
    bool has_offset; /* it says where in a queue something was stored */
    char *remark;    /* one line of UTF-8; never NULL */
    Bytes body;      /* within the input */
} RocketReply;

typedef enum {
    ROCKET_READ_FRAME,
    ROCKET_READ_MORE,
    ROCKET_READ_GARBAGE,
} RocketRead;

/* Takes one frame off the front of the input. Only ROCKET_READ_FRAME leaves a reply to clear. */
RocketRead rocket_read_reply(Bytes *input, RocketReply *reply);
void rocket_reply_clear(RocketReply *reply);

/* NULL unless the text starts with a JSON object. */
json_object *rocket_parse_object(Bytes text);

/* NULL unless `object` is one, and has such a member. */
json_object *rocket_member(json_object *object, const char *name, json_type type);
