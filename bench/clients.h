/* Keeps a number of clients busy for a time, each on a thread of its own. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

typedef void (*Step)(void *client, GRand *random);

typedef struct {
    Step step;
    void *client;
    int64_t end_us;
    GThread *thread;
    int64_t steps;
} Runner;

typedef struct {
    int64_t steps;
    double seconds;
} Tally;

static inline void *keep_stepping(void *data)
{
    Runner *runner = data;
    g_autoptr(GRand) random = g_rand_new();
    for (; g_get_monotonic_time() < runner->end_us; runner->steps++)
        runner->step(runner->client, random);
    return NULL;
}

/* `clients` is an array, as for qsort. */
static inline Tally clients_run(void *clients, size_t count, size_t size, Step step, const char *milliseconds)
{
    g_autofree Runner *runners = g_new(Runner, count);
    int64_t start_us = g_get_monotonic_time();
    for (size_t i = 0; i < count; i++) {
        runners[i] = (Runner){step, (char *)clients + i * size, start_us + strtol(milliseconds, NULL, 10) * 1000};
        runners[i].thread = g_thread_new("client", keep_stepping, &runners[i]);
    }
    int64_t steps = 0;
    for (size_t i = 0; i < count; i++) {
        g_thread_join(runners[i].thread);
        steps += runners[i].steps;
    }
    return (Tally){steps, (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC};
}

static inline void tally_print(Tally tally)
{
    printf("%" G_GINT64_FORMAT " %f\n", tally.steps, tally.seconds);
}
