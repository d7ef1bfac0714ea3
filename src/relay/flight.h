/* One request: which messages go into it, and what its outcome means for each of them. */
#pragma once

#include "relay/shard.h"

/* Sends up to batch_size ready messages, and returns how many. Those that must not be sent are settled on the way. */
size_t flight_launch(Shard *shard, size_t batch_size);

void flight_land(Delivery *delivery);
