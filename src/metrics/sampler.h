/*
 * Reads one database's figures on a thread and connection of its own, so that no reader waits for the database and many
 * readers cost it what one does. It has no thread until it is first asked, and no connection while nobody asks.
 */
#pragma once

#include "config/config.h"
#include "ops/result.h"

/* It never changes, and its JSON is only read, never referenced: json-c counts references without a lock. */
typedef struct {
    Result *entry;       /* the database's, as in `status`, with a "rate" for each route; NULL if reading failed */
    char *error;         /* why */
    int64_t began_at_us; /* monotonic */
} Sample;

void sample_unref(Sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_unref)

typedef struct Sampler Sampler;

/* The config must outlive it. */
Sampler *sampler_new(const Config *config, const DatabaseConfig *database, GError **error);

/* Does not wait for the database. Nobody may still be asking. */
void sampler_free(Sampler *sampler);

/* Starts a reading, unless the last is recent. `regular` also keeps figures ready for a few minutes. Any thread. */
void sampler_ask(Sampler *sampler, int64_t now_us, bool regular);

/*
 * Waits for that reading until it has taken wait_us, then settles for the last one. It never returns old figures,
 * but a failure if the database is overdue, and NULL if nothing is known yet. Any thread.
 */
Sample *sampler_take(Sampler *sampler, int64_t asked_at_us, int64_t wait_us);
