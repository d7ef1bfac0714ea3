/* One heartbeat on a database: renew, give back, look around, and take this instance's share. It runs as a job. */
#pragma once

#include "store/catalog.h"
#include "store/lease.h"

typedef struct {
    Instance self;
    Catalog *catalog;
    int64_t installation;
    bool renew;
    GArray *releases; /* Lease */

    /* Results. */
    GArray *ours; /* HeldLease */
    int64_t catalog_version;
    int64_t database_now_us; /* 0 if unknown */
    size_t instances;
    bool more_to_take;
} Beat;

typedef struct {
    LeaseRow row;
    bool wanted; /* else another instance should have it */
} HeldLease;

bool beat_run(Beat *beat, Db *db, GError **error);
void beat_clear(Beat *beat);
