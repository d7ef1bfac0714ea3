/* Connections to RocketMQ's servers, one for each address, and the calls under way on them. For one thread. */
#pragma once

#include "config/rocketmq.h"
#include "sink/rocketmq/reply.h"

typedef struct RocketLinks RocketLinks;

typedef struct {
    const RocketReply *reply; /* NULL if none came */
    bool was_sent;            /* so the server may have acted on it */
    const char *error;        /* without a reply: "cause: detail" */
} RocketEnd;

/* All is borrowed. It may make further calls. */
typedef void (*RocketCallDone)(const RocketEnd *end, void *data);

RocketLinks *rocket_links_new(const RocketSinkConfig *config);

/* Ends the calls that are under way first. */
void rocket_links_free(RocketLinks *links);

int32_t rocket_links_next_id(RocketLinks *links);

/* Takes over the frame, which has that id. `done` is called once, from a turn, by the deadline. */
void rocket_links_call(RocketLinks *links, const char *address, int32_t id, GString *frame, int64_t deadline_us,
                       RocketCallDone done, void *data);

/* Sends and receives. It sleeps until something happens, that monotonic time comes or the descriptor is readable. */
void rocket_links_turn(RocketLinks *links, int64_t until_us, int wake_fd);
