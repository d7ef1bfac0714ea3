/*
 * The deliveries of one channel: which may be published, and what the broker's answers mean for each. No I/O.
 *
 * 1. A delivery is acknowledged only by a basic.ack for its own tag, with no basic.return before it (G2).
 * 2. RabbitMQ refuses a message by closing the channel, and does not say which. So a refusal is laid to a message only
 *    if no other was unconfirmed. Otherwise they are all suspects, and go again one at a time until one is refused.
 */
#pragma once

#include <amqp.h>

#include "sink/sink.h"

typedef struct {
    GQueue waiting;      /* to be published; by deadline */
    GQueue published;    /* on this channel, and unconfirmed; by tag and by deadline */
    GPtrArray *ended;    /* Delivery, with its outcome, for the owner to take */
    uint64_t last_tag;   /* given out on this channel */
    bool has_strays;     /* some that were published on it are no longer waited for */
    size_t window;       /* the most that may be unconfirmed */
    size_t suspects;     /* the first so many that wait */
    size_t proven_bytes; /* the largest payload that the broker has taken */
    bool is_alone;       /* what is published is to have no company */
    char *return_reason; /* of a basic.return whose header is yet to come */
} Confirms;

void confirms_init(Confirms *confirms);
void confirms_clear(Confirms *confirms);

void confirms_add(Confirms *confirms, Delivery *delivery, int64_t deadline_us);

/* The earliest deadline, or NEVER if there are no deliveries. */
int64_t confirms_deadline(const Confirms *confirms);

/* The message that may be published now, or NULL. It is then either published, or ended by its defect. */
const Message *confirms_next(const Confirms *confirms);
void confirms_publish_next(Confirms *confirms);
void confirms_refuse_next(Confirms *confirms, const char *defect);

/* Any frame from the broker. After a channel.close, tags start again for the next channel. */
void confirms_take_frame(Confirms *confirms, const amqp_frame_t *frame);

/* Ends those whose deadline is at or before that time: as unknown if they were published, else as unavailable. */
void confirms_expire(Confirms *confirms, int64_t now_us, const char *reason);

/* Puts those that are published back in line, for a new connection. */
void confirms_start_again(Confirms *confirms);

/* Ends them all, as the connection is gone. */
void confirms_abandon(Confirms *confirms, const char *reason);
