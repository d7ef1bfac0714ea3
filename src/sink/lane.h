/*
 * The thread of a sink that keeps a connection of its own, as a broker's does. It starts with the first delivery.
 *
 * Thousands of deliveries are in flight, and the sink puts them on the wire together as it likes. Each has its own
 * outcome, and no two have one key: a broker may refuse a message and store the next (G4). So a delivery is one
 * message, unless the broker can take several of a key as a whole.
 */
#pragma once

#include "sink/sink.h"

typedef struct Lane Lane;

/* These three are for SinkType.run. The descriptor is readable when lane_take has news. */
int lane_fd(const Lane *lane);

/*
 * Appends the deliveries that were sent since the last call, and never waits. After false, `run` must report all that
 * it has, those just appended too, without waiting for the destination, and return.
 */
bool lane_take(Lane *lane, GPtrArray *deliveries);

/* Hands back deliveries whose outcome is set, and empties the array. Each call wakes a thread, so gather them. */
void lane_report(Lane *lane, GPtrArray *deliveries);

/* The rest is for the senders, on the thread that calls them. A lane has a reference to its sink while it runs. */
Lane *lane_start(Sink *sink, DeliveriesDone done, void *data);
void lane_add(Lane *lane, Delivery *delivery);
void lane_flush(Lane *lane);

/* Nothing more will be added. It ends once all is reported. */
void lane_retire(Lane *lane);
bool lane_has_ended(Lane *lane);

/* Ends what is in flight. lane_free waits for that. */
void lane_stop(Lane *lane);
void lane_free(Lane *lane);
