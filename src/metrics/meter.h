/* What this process has sent, by route. The control thread counts; any thread may read. */
#pragma once

#include "sink/sink.h"

#define OUTCOME_COUNT (OUTCOME_UNKNOWN + 1)
#define HISTOGRAM_BOUNDS 14

extern const int64_t ATTEMPT_BOUNDS_US[HISTOGRAM_BOUNDS];
extern const int64_t LATENCY_BOUNDS_US[HISTOGRAM_BOUNDS];

typedef struct {
    _Atomic int64_t counts[HISTOGRAM_BOUNDS + 1]; /* each up to its bound and above the one before; then the rest */
    _Atomic int64_t sum_ms;
    int64_t remainder_us; /* the control thread's; a sum in microseconds could overflow after a long outage */
} Histogram;

typedef struct RouteMeter {
    _Atomic int64_t attempts[OUTCOME_COUNT]; /* messages */
    _Atomic int64_t deliveries[OUTCOME_COUNT];
    _Atomic int64_t in_flight;
    Histogram duration; /* of deliveries */
    Histogram latency;  /* of acknowledged messages, from when they were first due */
} RouteMeter;

typedef struct Meter Meter;

Meter *meter_new(void);
void meter_free(Meter *meter);

void meter_sink_opened(Meter *meter, const Sink *sink, const char *route);
void meter_sink_closed(Meter *meter, const Sink *sink);
void meter_sent(Meter *meter, const Sink *sink, Delivery *delivery);
void meter_ended(Delivery *const *deliveries, size_t count);

/* Any thread. It lasts as long as the meter, so a reload resets nothing. */
RouteMeter *meter_route(Meter *meter, const char *route);
