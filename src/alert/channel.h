/* A place that alerts go to. One thread at a time uses it. */
#pragma once

#include "http/call.h"
#include "store/notices.h"

typedef struct Channel Channel;

/* Borrows the config, and does no network I/O. Errors are OUTBOX_ERROR_USAGE. */
Channel *channel_open(const ChannelConfig *config, GError **error);
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)

/* How many calls the service takes, or 0 for any number. */
int64_t channel_per_minute(const Channel *channel);

typedef struct {
    size_t sent; /* how many of the notices, from the first, were acknowledged; 0 on failure */
    char *error; /* on failure; it holds no secret. Free with g_free. */
    int64_t retry_after_us;
    bool refused; /* the failure may be for what the call said */
} ChannelResult;

/* Makes one call, with as many of the notices as fit in it. There must be at least one. */
ChannelResult channel_send(Channel *channel, Notice *const *notices, size_t count);

/* Any thread. Ends the call in progress, and every later one, at once. */
void channel_cancel(Channel *channel);
