/*
 * One shard of a route on one database, for as long as its lease is ours: it feeds its window from the log, and has its
 * progress saved (shard_sync.h). The route takes messages from the window and settles them there.
 */
#pragma once

#include "relay/recovery.h"
#include "relay/route.h"
#include "relay/source.h"
#include "relay/window.h"
#include "store/log.h"

#define SHARD_REACH_SAMPLES 4

typedef struct Shard {
    Source *source;
    Route *route;
    Lease lease;
    Timer timer;
    bool leaving;
    bool dropped; /* only a job or a request still refers to it */

    struct ShardSync *sync;

    /* Once it is loaded. */
    Window *window;
    int64_t shards;
    int64_t catalog_version;
    LogAnchor cursor;
    GArray *recorded; /* seqs past the cursor that have a row already */
    int64_t recorded_to;

    size_t in_flight;
    uint64_t requests;
    int64_t highest_sent;
    int64_t reach[SHARD_REACH_SAMPLES]; /* how far sending had come, or could have, over the last second */
    Timer sampler;
    Recovery recovery;
} Shard;

void shard_start(Source *source, Route *route, const Lease *lease);

/* Stops sending, saves everything, and gives the lease back. */
void shard_leave(Shard *shard);

/* Ends it at once, saving nothing. */
void shard_drop(Shard *shard);

/* Drops it, and starts again from what the database has. */
void shard_reload(Shard *shard);

Shard *shard_ref(Shard *shard);
void shard_unref(Shard *shard);

void shard_wake(Shard *shard);

/* Its lease row, as a job that was submitted at that time saw it. May reload it. */
void shard_observe(Shard *shard, const LeaseRow *row, int64_t submitted_at_us);

/* Whether it wants more work: loaded, staying and not paused. */
bool shard_is_active(const Shard *shard);
bool shard_may_send(const Shard *shard);

/* How many more bytes its window may take from there. */
size_t shard_allowance(const Shard *shard, Origin origin);
