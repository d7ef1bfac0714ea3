/* Takes deliveries to their queues, in batches. As sink/lane.h says, no two of them have one key. For one thread. */
#pragma once

#include "config/rocketmq.h"
#include "sink/sink.h"

typedef struct RocketProducer RocketProducer;

/* Deliveries that have ended are appended to `ended`. */
RocketProducer *rocket_producer_new(const RocketSinkConfig *config, GPtrArray *ended);

/* Ends all that it has, at once. */
void rocket_producer_free(RocketProducer *producer);

/* Each ends within the timeout. Empties the array. */
void rocket_producer_add(RocketProducer *producer, GPtrArray *deliveries);

/* Sends and receives. Unless a delivery has ended, it sleeps until something happens or the descriptor is readable. */
void rocket_producer_turn(RocketProducer *producer, int wake_fd);
