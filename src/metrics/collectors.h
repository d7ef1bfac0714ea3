/* Where the metrics' values come from. Each writes the series of one metric. */
#pragma once

#include "metrics/metric.h"

/* This instance's own counts. */
void collect_attempts(Exposition *out);
void collect_deliveries(Exposition *out);
void collect_in_flight(Exposition *out);
void collect_duration(Exposition *out);
void collect_latency(Exposition *out);
void collect_feed_consuming(Exposition *out);
void collect_feed_records(Exposition *out);
void collect_feed_failures(Exposition *out);

void collect_build(Exposition *out);
void collect_resident_memory(Exposition *out);
void collect_cpu(Exposition *out);

/* The databases' figures. All but the first leave out a database that has no fresh ones. */
void collect_up(Exposition *out);
void collect_sample_age(Exposition *out);
void collect_database_field(Exposition *out);
void collect_route_field(Exposition *out);
void collect_route_state(Exposition *out);
void collect_instances(Exposition *out);
void collect_leases(Exposition *out);
