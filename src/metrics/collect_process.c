#include <time.h>
#include <unistd.h>

#include "metrics/collectors.h"

static const char *const OUTCOME_NAMES[OUTCOME_COUNT] = {
    [OUTCOME_ACKNOWLEDGED] = "acknowledged",
    [OUTCOME_REJECTED] = "rejected",
    [OUTCOME_UNAVAILABLE] = "unavailable",
    [OUTCOME_UNKNOWN] = "unknown",
};

static void add_outcomes(Exposition *out, const char *name, const _Atomic int64_t *counts)
{
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        exposition_add(out, LABELS(name, OUTCOME_NAMES[i]), (double)counts[i]);
}

void collect_attempts(Exposition *out, const char *name, const RouteMeter *route)
{
    add_outcomes(out, name, route->attempts);
}

void collect_deliveries(Exposition *out, const char *name, const RouteMeter *route)
{
    add_outcomes(out, name, route->deliveries);
}

void collect_in_flight(Exposition *out, const char *name, const RouteMeter *route)
{
    exposition_add(out, LABELS(name), (double)route->in_flight);
}

void collect_duration(Exposition *out, const char *name, const RouteMeter *route)
{
    exposition_add_histogram(out, LABELS(name), &route->duration, ATTEMPT_BOUNDS_US);
}

void collect_latency(Exposition *out, const char *name, const RouteMeter *route)
{
    exposition_add_histogram(out, LABELS(name), &route->latency, LATENCY_BOUNDS_US);
}

void collect_feed_consuming(Exposition *out, const FeedFigures *feed)
{
    exposition_add(out, LABELS(feed->name), feed->consuming);
}

void collect_feed_records(Exposition *out, const FeedFigures *feed)
{
    exposition_add(out, LABELS(feed->name), (double)feed->records);
}

void collect_feed_failures(Exposition *out, const FeedFigures *feed)
{
    exposition_add(out, LABELS(feed->name, "broker"), (double)feed->broker_failures);
    exposition_add(out, LABELS(feed->name, "database"), (double)feed->database_failures);
}

void collect_build(Exposition *out)
{
    exposition_add(out, LABELS(OUTBOXD_VERSION), 1);
}

void collect_resident_memory(Exposition *out)
{
    g_autofree char *sizes = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        return;
    char *resident_pages = NULL;
    g_ascii_strtoull(sizes, &resident_pages, 10);
    exposition_add(out, NULL, g_ascii_strtod(resident_pages, NULL) * (double)sysconf(_SC_PAGESIZE));
}

void collect_cpu(Exposition *out)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    exposition_add(out, NULL, (double)used.tv_sec + (double)used.tv_nsec / 1e9);
}
