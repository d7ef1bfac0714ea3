/* Moves one database's notices to one channel's courier, and never waits for it. The database's watcher uses it. */
#pragma once

#include "alert/courier.h"

typedef struct {
    const char *database;
    int64_t owner_id;
    int64_t instances;
    GAsyncQueue *progress;
    GPtrArray *own_alerts; /* those that are not in the database */
    const char *instance;
} Sender;

typedef struct Dispatch Dispatch;

/* Borrows both. */
Dispatch *dispatch_new(const Sender *sender, Courier *courier);

/* The courier must have halted, here and in the next. */
void dispatch_free(Dispatch *dispatch);

/* Takes over the notices in memory, if the other served a channel of the same name. */
void dispatch_inherit(Dispatch *dispatch, Dispatch *predecessor);

/* The database may have new notices. */
void dispatch_alarm(Dispatch *dispatch);

/* Queues, in memory, a notice of one of the sender's own alerts as it is now. */
void dispatch_tell(Dispatch *dispatch, const Alert *alert);

/* Each does what can be done now. */
void dispatch_from_memory(Dispatch *dispatch);
bool dispatch_from_database(Dispatch *dispatch, Db *db, GError **error);

/* Whether the courier has notices, or some are known to wait that it could take. */
bool dispatch_is_busy(const Dispatch *dispatch, bool database_works);
