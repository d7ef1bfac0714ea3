/* The workers that each database gets, in the daemon and in the simulator. */
#pragma once

#include "relay/relay.h"

typedef struct {
    Lane lane;
    const char *name;
    int64_t timeout_us;
} WorkerKind;

/* A heartbeat that hangs must leave time for another, on a new connection, before the leases end. */
static const WorkerKind WORKER_KINDS[] = {
    {LANE_LEASES, "db-leases", 1500 * MILLISECOND},
    {LANE_SEQUENCER, "db-sequencer", 10 * SECOND},
    {LANE_LOG, "db-log", 10 * SECOND},
    {LANE_SHARDS, "db-shards", 10 * SECOND},
    {LANE_SHARDS, "db-shards", 10 * SECOND},
    {LANE_ARCHIVER, "db-archiver", 30 * SECOND},
};
