/*
 * The control logic of one instance: leases, sequencers and routes. It does no I/O, and sees the world only through
 * its RelayHost, so the daemon and the simulator run the same code. Everything here is called on one thread.
 */
#pragma once

#include "config/config.h"
#include "db/db.h"
#include "sink/sink.h"

/* Each lane of each database has its own connections, so a slow job of one kind starves no other. */
typedef enum {
    LANE_LEASES,
    LANE_SEQUENCER,
    LANE_LOG,
    LANE_SHARDS,
    LANE_ARCHIVER,
    LANE_COUNT,
} Lane;

typedef struct Job Job;
typedef struct Pool Pool; /* the host's connections to one database */

/* The one call that belongs on another thread. The job then goes to relay_job_done, as does one that was never run. */
void job_run(Job *job, Db *db);

typedef struct {
    void *data;
    int64_t (*now)(void *data); /* monotonic, and above 0 */
    uint32_t (*random)(void *data);
    Pool *(*open_pool)(void *data, const DatabaseConfig *database, GError **error);
    void (*close_pool)(void *data, Pool *pool); /* it has no jobs */
    void (*submit)(void *data, Pool *pool, Lane lane, Job *job);
    Sink *(*open_sink)(void *data, Config *config, const RouteConfig *route, GError **error);
    void (*close_sink)(void *data, Sink *sink);
    void (*send)(void *data, Sink *sink, Delivery *delivery); /* it comes back through relay_delivery_done */
} RelayHost;

typedef struct Relay Relay;

/* With drain, it stops by itself once nothing is due. `name` is what `status` shows for this instance. */
Relay *relay_new(const RelayHost *host, const char *name, bool drain);

/* Every job and delivery must have come back. Writes nothing: without relay_stop before it, this is a crash. */
void relay_free(Relay *relay);

/* The first config, or a new one while it is not stopping. On failure nothing has changed. */
bool relay_configure(Relay *relay, Config *config, GError **error);

/* Does what is due, and returns when to call it again. Only this submits and sends, so call it after each of the rest.
 */
int64_t relay_run(Relay *relay);

void relay_job_done(Relay *relay, Job *job);
void relay_delivery_done(Relay *relay, Delivery *delivery);

/* Starts nothing more, records what is in flight, and hands the leases over. */
void relay_stop(Relay *relay);
bool relay_is_stopping(const Relay *relay);
bool relay_has_stopped(const Relay *relay);

/* Why it stopped by itself, or NULL. */
const GError *relay_error(const Relay *relay);
