/* The settings of brokers, each in a file of its own. They are declared also in a build that lacks the broker. */
#pragma once

#include "config/built_with.h"
#include "config/setting.h"

/* For Setting.lacks. */
#define LACKS_KAFKA (HAVE_KAFKA ? NULL : "librdkafka-dev")
#define LACKS_RABBITMQ (HAVE_RABBITMQ ? NULL : "librabbitmq-dev")

extern const Section FEED_SECTION;

extern const Section KAFKA_SINK_SECTION;
extern const Section KAFKA_FEED_SECTION;

extern const Section RABBITMQ_SINK_SECTION;
extern const Section RABBITMQ_FEED_SECTION;
extern const Section ROCKETMQ_SINK_SECTION;
