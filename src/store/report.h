/*
 * What `status` reads. Nothing here locks, and the rows read are bounded however large the tables are: past the bound,
 * a figure is estimated from samples, since seq numbers are dense.
 */
#pragma once

#include "store/catalog.h"

typedef struct {
    int64_t count;
    bool estimated;
} Tally;

typedef struct {
    const StoredRoute *route; /* NULL for the dead letters that have no route */
    int64_t position;         /* the lowest of its shards */
    Tally backlog;
    int64_t oldest_at_us; /* when the backlog's oldest message was created, or NEVER */
    Tally retrying;
    Tally dead;
} RouteFigures;

typedef struct {
    int64_t id;
    char *name;
    bool leaving;
    int64_t started_at_us;
} ReportedInstance;

typedef struct {
    int64_t route_id;
    int64_t shard;
    const ReportedInstance *holder; /* NULL unless one is alive */
    int64_t position;
    char *throttled_by;
} ReportedLease;

typedef struct {
    int64_t now_us; /* on the database's clock */
    int64_t head;
    Catalog *catalog;
    GArray *instances; /* ReportedInstance: those that are alive */
    GArray *leases;    /* ReportedLease, by route and shard */
    GArray *routes;    /* RouteFigures of those not dropped */
    Tally unrouted;
    Tally intake;
    int64_t intake_oldest_at_us; /* or NEVER */
} Report;

Report *report_read(Db *db, GError **error);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)
