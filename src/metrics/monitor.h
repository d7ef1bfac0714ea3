/* The service that holds a sampler for each database, for /metrics and the console. */
#pragma once

#include "feed/feeds.h"
#include "metrics/meter.h"
#include "metrics/sampler.h"
#include "service/services.h"

extern const ServiceType MONITOR_SERVICE;

/* The latest figures of every database, in the config's order. */
typedef struct {
    Config *config;
    Meter *meter;
    Sample **samples; /* NULL for a database of which nothing is known yet */
    GArray *feeds;    /* FeedFigures */
} Snapshot;

/* Waits at most that long for new readings; `regular` is as for sampler_ask. NULL while the daemon starts or stops. */
Snapshot *monitor_snapshot(Services *services, int64_t wait_us, bool regular);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* As `status`, with each route's "rate" and each database's "sample_age_seconds". */
Result *snapshot_activity(const Snapshot *snapshot);
