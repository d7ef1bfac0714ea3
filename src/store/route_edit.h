/* What an operator does to a route. Each function is one transaction, under the sequencer's lock (store/routes.h). */
#pragma once

#include "config/config.h"
#include "store/catalog.h"

bool route_edit_pause(Db *db, int64_t route_id, bool paused, GError **error);

/* Whether the route's filter in force has exactly these patterns, in any order. */
bool route_edit_filter_is(const StoredRoute *route, char *const *patterns);

/* Makes the filter and the number of shards those of the config. */
bool route_edit_apply(Db *db, int64_t route_id, const RouteConfig *config, GError **error);

/* Its rows in outbox_retry, outbox_dead and outbox_history are left for removal_purge. */
bool route_edit_drop(Db *db, int64_t route_id, GError **error);

typedef struct {
    int64_t route_id;
    int64_t position; /* to go back to */

    int64_t forgotten; /* rows of outbox_history, which would make a relay skip their messages */
    int64_t forgotten_to;
    bool done;
} Rewind;

/* Call it until it is done. Only the last step moves the route; it fails if the entries have been deleted by then. */
bool route_edit_rewind_step(Db *db, Rewind *rewind, GError **error);
