/* How a metric is declared (metrics.c) and written in Prometheus's text format (exposition.c). */
#pragma once

#include "metrics/monitor.h"

typedef struct Metric Metric;

typedef struct {
    const Snapshot *snapshot;
    GString *text;
    const Metric *metric; /* the one being written */
    bool introduced;
} Exposition;

/* Exactly one is set. It writes the metric's series, or those of what it is given. */
typedef struct {
    void (*once)(Exposition *out);
    void (*route)(Exposition *out, const char *name, const RouteMeter *route);
    void (*feed)(Exposition *out, const FeedFigures *feed);
    void (*database)(Exposition *out, const char *database, const Sample *sample); /* that has fresh figures */
} Collector;

struct Metric {
    const char *name; /* a counter's ends in _total */
    const char *type;
    Collector collect;
    const char *labels[4];
    const char *help;
    const char *field; /* of the status report, for those that come from it */
};

/* Ends with a NULL name. */
extern const Metric METRICS[];

/* One series. `values` are for the metric's labels, in order. */
void exposition_add(Exposition *out, const char *const *values, double value);
void exposition_add_histogram(Exposition *out, const char *const *values, const Histogram *histogram,
                              const int64_t *bounds_us);
#define LABELS(...) ((const char *const[]){__VA_ARGS__})

/* Every metric; and their Markdown table. Free each with g_free. */
char *metrics_text(const Snapshot *snapshot);
char *metrics_reference(void);
