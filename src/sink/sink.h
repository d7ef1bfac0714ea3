/* Destinations. A sink makes one attempt and reports what came of it; it holds no retry policy. */
#pragma once

#include "config/config.h"
#include "core/message.h"

typedef enum {
    OUTCOME_ACKNOWLEDGED, /* by the destination itself (G2) */
    OUTCOME_REJECTED,     /* it answered, and the message may be to blame */
    OUTCOME_UNAVAILABLE,  /* it cannot be reached, or asks for less */
    OUTCOME_UNKNOWN,      /* no answer came */
} Outcome;

/* One all-or-nothing request. The sink owns it from sink_send until it comes back. */
typedef struct {
    Message **messages;     /* without defects, from one database, in order */
    size_t count;           /* 1 to the route's batch size */
    const char *first_name; /* the route's, as that database has it (store/catalog.h) */
    int64_t repeats_to;     /* the same */

    /* For metrics/meter.h. */
    struct RouteMeter *meter;
    int64_t sent_at_us;

    /* Zero when sent; set by the sink. */
    Outcome outcome;
    bool permanent;         /* rejected, and trying again is pointless */
    bool blames_first;      /* rejected as its first message would be alone; all have one key */
    int64_t retry_after_us; /* the wait that the destination asked for */
    char *error; /* unless acknowledged: "cause" or "cause: detail", where like failures share the cause, such as
                    "HTTP 503". It holds no secret. The caller frees it. */
} Delivery;

/* The threads that send for every route. All calls here come from one thread. */
typedef struct Senders Senders;
typedef struct Sink Sink;

/* Called on any thread with deliveries that have ended; the array is borrowed. */
typedef void (*DeliveriesDone)(Delivery **deliveries, size_t count, void *data);

Senders *senders_new(DeliveriesDone done, void *data);

/* Starts what sink_send has gathered, so that threads are woken once for many deliveries. */
void senders_flush(Senders *senders);

/* Ends whatever is still in flight as unknown, reports it, and stops the threads. Sinks may be closed afterwards. */
void senders_stop(Senders *senders);
void senders_free(Senders *senders);

/* Reads certificates but waits for no network I/O; errors are OUTBOX_ERROR_USAGE. Keeps a reference to the config. */
Sink *sink_open(Senders *senders, Config *config, const RouteConfig *route, GError **error);

/* Deliveries that were sent still end as usual. */
void sink_close(Sink *sink);

/* Never blocks, and never limits: each delivery starts at once, and comes back within the route's timeout. */
void sink_send(Sink *sink, Delivery *delivery);
