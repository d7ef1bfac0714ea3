/* The thread that sends to one channel for all databases, within its rate limit. Any thread may call these. */
#pragma once

#include "store/notices.h"

/* Notices on loan to a courier, which sends them in order and gives up at the first failure. */
typedef struct {
    GPtrArray *notices;
    int64_t instances;     /* that share the channel's rate limit */
    GAsyncQueue *progress; /* gets an item whenever one of the next two has changed */
    int sent;              /* atomic: how many were acknowledged */
    int returned;          /* atomic: the courier no longer touches it */
} Parcel;

typedef struct Courier Courier;

/* Borrows the config. Errors are OUTBOX_ERROR_USAGE. */
Courier *courier_new(const ChannelConfig *config, GError **error);
void courier_free(Courier *courier);

const ChannelConfig *courier_config(const Courier *courier);

/* It keeps to the pace of its halted predecessor, if that is not NULL. */
void courier_start(Courier *courier, const Courier *predecessor);

/* Cuts its call short, ends the thread and returns every parcel. */
void courier_halt(Courier *courier);

/* True while it waits after a failure. It then returns a parcel at once. */
bool courier_is_resting(Courier *courier);

/* Ends that wait, unless the service asked for it. */
void courier_rouse(Courier *courier);

/* The parcel has at least one notice. */
void courier_take(Courier *courier, Parcel *parcel);
