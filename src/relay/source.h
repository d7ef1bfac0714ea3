/* One database, as this instance knows it, and the jobs that run on it. */
#pragma once

#include "relay/context.h"
#include "store/catalog.h"
#include "store/lease.h"

typedef struct {
    Context *context;
    char *name;
    char *url;
    Pool *pool;
    size_t jobs_out;

    struct Head *head;
    struct Keeper *keeper;
    struct LogCache *log;
    struct Archiver *archiver;
    GPtrArray *shards;  /* Shard: those that this instance holds */
    GHashTable *routes; /* a stored route's id to the Route that serves it here */

    /* From the head. The catalog is NULL until our routes are registered, and is right for every entry up to head_seq.
     */
    int64_t installation;
    Catalog *catalog;
    int64_t head_seq;
    bool routes_changed;

    /* From the keeper. A Lease's owner is 0 unless it is ours. */
    int64_t clock_offset_us;
    int64_t leases_end_us;
    Lease sequencer_lease;
    Lease archiver_lease;

    bool leaving;
    bool left;

    bool unreachable;
    int64_t complained_at_us;
    int64_t stale_since_us, stale_at_us; /* the first and the last of a run of stale errors */
} Source;

/* The first member of a struct with the job's inputs and results, which only `run` touches until `done` is called. */
struct Job {
    bool (*run)(Job *job, Db *db, GError **error);
    void (*done)(Job *job, const GError *error); /* may free it, and must not submit */
    Source *source;
    int64_t submitted_at_us;
    bool ran;
    GError *error;
};

Source *source_new(Context *context, const DatabaseConfig *database, Pool *pool);
void source_free(Source *source);

void source_submit(Source *source, Lane lane, Job *job);
void job_finish(Job *job);

/* The database's clock; never ahead of it. */
int64_t source_now(const Source *source);

/* Logs a failed job, but not every one of a long run. A fault that will not pass ends a start or a drain. */
void source_complain(Source *source, const char *doing, const GError *error);
void source_answered(Source *source);

/* Has every shard look for work. */
void source_wake_shards(Source *source);

/* Forgets all that was read from the log. */
void source_reload_shards(Source *source);

/* Hands everything over, and then sets `left`. */
void source_leave(Source *source);
