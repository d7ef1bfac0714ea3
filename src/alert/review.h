/* Turns a database's dead letters and conditions into stored notices. Any instance may; the first to write wins. */
#pragma once

#include "alert/conditions.h"

#define CAUSE_MAX_BYTES 200

typedef struct {
    const char *database;
    const Config *config;
    Conditions *conditions; /* NULL to deal with dead letters alone */
    AlertPulse pulse;       /* just read */
    bool last_chance;
    const Finding *findings; /* what the caller has seen itself, or has seen to be absent */
    size_t finding_count;
    int64_t sought_at_us; /* when it began to look for them, on the database's clock */
} ReviewRequest;

typedef struct {
    bool wrote;
    bool run_again; /* events are left, or another instance came first */
} ReviewResult;

/* Logs the notices that it stores. It writes only if something has changed. */
bool review_run(Db *db, const ReviewRequest *request, ReviewResult *result, GError **error);
