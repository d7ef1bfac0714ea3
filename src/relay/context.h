/* What all parts of one relay share. */
#pragma once

#include "relay/relay.h"
#include "relay/timers.h"

typedef struct {
    RelayHost host;
    Timers timers;
    Config *config;
    char *name;
    bool drain;
    bool starting; /* still on its first config, when a database that can never work ends the run */
    GError *fatal;
    Timer review; /* set it when a source or a route may have ended, or the routes in a database have changed */

    size_t message_bytes; /* in all windows */
    size_t shard_count;
} Context;

static inline int64_t context_now(const Context *context)
{
    return context->timers.now_us;
}

static inline Timer context_timer(Context *context, void (*fire)(void *data), void *data)
{
    return (Timer){.timers = &context->timers, .fire = fire, .data = data};
}
