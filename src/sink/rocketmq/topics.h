/* What the name servers have said of each topic. For one thread. */
#pragma once

#include "sink/rocketmq/judge.h"
#include "sink/rocketmq/layout.h"

typedef struct RocketTopics RocketTopics;

typedef struct {
    char *name;
    RocketLayout *layout;  /* the last that was known, which outlasts the name servers; or NULL */
    RocketVerdict failure; /* why there is none */
} RocketTopic;

RocketTopics *rocket_topics_new(const RocketSinkConfig *config, RocketLinks *links);

/* After this, calls that end start no others. Free the links before the topics. */
void rocket_topics_stop(RocketTopics *topics);
void rocket_topics_free(RocketTopics *topics);

/*
 * NULL while the name servers are being asked. They are waited for if their last answer came before since_us, and the
 * caller insists or there is no recent layout. The result lasts until the next turn of the links.
 */
const RocketTopic *rocket_topics_find(RocketTopics *topics, const char *name, int64_t since_us, bool insist,
                                      int64_t now_us);

/* After a broker's failure: messages with no key avoid it for a while, and the name servers are asked again. */
void rocket_topics_doubt(RocketTopics *topics, const char *name, const char *broker_name);

/* After a broker has said that it lacks the topic. */
void rocket_topics_forget_broker(RocketTopics *topics, const char *name, const char *broker_name);
