/* Moves dead letters back to outbox_retry. */
#pragma once

#include "store/catalog.h"
#include "store/dead.h"

typedef struct {
    int64_t replayed;
    int64_t unrouted; /* they had no route, and still have none */
} ReplayCounts;

/*
 * One transaction for an array of DeadLetter, by seq; those that have gone meanwhile are not counted. They become due
 * after the delay, each in its key's order. Letters of ROUTE_NONE go to the routes that take their topic now.
 */
bool replay_letters(Db *db, int64_t route_id, const GArray *letters, int64_t delay_us, ReplayCounts *counts,
                    GError **error);

/* What replay_letters would add. */
void replay_preview(const Catalog *catalog, int64_t route_id, const GArray *letters, ReplayCounts *counts);
