/* Where the metrics' values come from. Each is a member of some metric's Collector. */
#pragma once

#include "metrics/metric.h"

/* This instance's own counts. */
void collect_attempts(Exposition *out, const char *name, const RouteMeter *route);
void collect_deliveries(Exposition *out, const char *name, const RouteMeter *route);
void collect_in_flight(Exposition *out, const char *name, const RouteMeter *route);
void collect_duration(Exposition *out, const char *name, const RouteMeter *route);
void collect_latency(Exposition *out, const char *name, const RouteMeter *route);
void collect_feed_consuming(Exposition *out, const FeedFigures *feed);
void collect_feed_records(Exposition *out, const FeedFigures *feed);
void collect_feed_failures(Exposition *out, const FeedFigures *feed);

void collect_build(Exposition *out);
void collect_resident_memory(Exposition *out);
void collect_cpu(Exposition *out);

/* The databases' figures. */
void collect_up(Exposition *out);
void collect_sample_age(Exposition *out, const char *database, const Sample *sample);
void collect_database_field(Exposition *out, const char *database, const Sample *sample);
void collect_route_field(Exposition *out, const char *database, const Sample *sample);
void collect_route_state(Exposition *out, const char *database, const Sample *sample);
void collect_instances(Exposition *out, const char *database, const Sample *sample);
void collect_leases(Exposition *out, const char *database, const Sample *sample);
