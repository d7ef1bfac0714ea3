/* What happens on the server's connections, from a request's headers to its answer. All on the server's thread. */
#pragma once

#include <microhttpd.h>

#include "api/lanes.h"
#include "api/seats.h"

typedef struct {
    Config *config;
    Services *services;
    Bell *bell;
    Lanes *lanes;
    bool stopping;

    GQueue open;
    Seats seats;
    size_t calls;      /* begun and not yet answered in full */
    size_t body_bytes; /* that those hold */
} Connections;

/* `options` are added to its own. The daemon has no thread, and owns the socket. NULL on failure. */
struct MHD_Daemon *connections_serve(Connections *connections, int socket, unsigned flags,
                                     struct MHD_OptionItem *options);

/* Goes on with a call that has rung the bell. */
void connections_wake(ApiCall *call);

/* Ends what has run out of time, and stops long work that nobody waits for. */
void connections_sweep(Connections *connections);

/* Answers 503 to every call that still waits. False if there was none: only then may the daemon be stopped. */
bool connections_give_up(Connections *connections);
