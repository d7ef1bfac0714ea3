/* The thread and the connection that raise one database's alerts. One other thread at a time calls these. */
#pragma once

#include "alert/courier.h"
#include "service/troubles.h"

typedef struct {
    const char *name; /* host and process */
    int64_t id;       /* what it claims channels as */
    Troubles *troubles;
} AlertInstance;

typedef struct Watcher Watcher;

/* Borrows its arguments, and does no I/O. */
Watcher *watcher_new(const Config *config, const DatabaseConfig *database, const GPtrArray *couriers, GError **error);

/* It, and then its couriers, must have halted, if they were started. */
void watcher_free(Watcher *watcher);

/* Takes over what its halted predecessor, if that is not NULL, kept in memory. */
void watcher_start(Watcher *watcher, const AlertInstance *instance, Watcher *predecessor);

/* Makes it tell all that is untold, and end once its channels have taken that or failed. */
void watcher_finish(Watcher *watcher);

/* Lets it go on until it has finished or the monotonic deadline has come, and then ends it. */
void watcher_halt(Watcher *watcher, int64_t deadline_us);
