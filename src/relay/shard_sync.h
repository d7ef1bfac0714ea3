/*
 * A shard's dealings with its own rows: the first load, then checkpoints, each followed by a read of what is due.
 * One job at a time, so that a read always sees the checkpoint before it.
 */
#pragma once

#include "relay/shard.h"
#include "store/checkpoint.h"

typedef struct ShardSync ShardSync;

ShardSync *shard_sync_new(Shard *shard);
void shard_sync_free(ShardSync *sync);

/* Starts a job if it is time, or sets the shard's timer for it. True if all is saved and no job runs. */
bool shard_sync_advance(ShardSync *sync);

/* Progress has gone unsaved for so long that the shard must stop adding to what a crash would repeat. */
bool shard_sync_is_overdue(const ShardSync *sync);

/* False if the row is older than a checkpoint that was committed before the job that read it was submitted. */
bool shard_sync_observe(ShardSync *sync, const LeaseRow *row, int64_t submitted_at_us);

/* For joint_save.h: whether a checkpoint is about due that would only move the position. */
bool shard_sync_may_share(const ShardSync *sync);

/* Takes that checkpoint, and does nothing more until it is taken back, written or not. */
Checkpoint *shard_sync_lend(ShardSync *sync);
void shard_sync_take_back(ShardSync *sync);
