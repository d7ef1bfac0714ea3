/* Shards whose checkpoints only move their positions share one commit, so that many routes cost little more than one.
 */
#pragma once

#include "relay/shard.h"

/* For a shard that is ready to share. False, having done nothing, if no other is. */
bool joint_save_start(Shard *first);
