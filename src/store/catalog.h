/* The routes and filters that a database holds. A catalog never changes once loaded, so any thread may read it. */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t id;
    int64_t after_seq;
    int64_t last_seq; /* NEVER for the one that is in force */
    char **patterns;
} Filter;

typedef struct {
    int64_t id;
    char *name;
    char *former_name;
    const char *first_name; /* interned; NULL until it has a sql sink */
    int64_t repeats_to;     /* after a rewind, entries up to this seq may have been delivered before */
    int64_t shards;
    bool paused;
    bool dropped;
    GArray *filters; /* Filter, oldest first; none if it was dropped */
} StoredRoute;

typedef struct {
    int64_t version;   /* of the sequencer's lease row, read before the routes */
    GPtrArray *routes; /* StoredRoute, by id */
} Catalog;

Catalog *catalog_load(Db *db, int64_t version, GError **error);
Catalog *catalog_ref(Catalog *catalog);
void catalog_unref(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_unref)

/* NULL if there is none, or it was dropped. */
const StoredRoute *catalog_route(const Catalog *catalog, int64_t route_id);

/* The name of any route, dropped or not; NULL for ROUTE_NONE. */
const char *catalog_route_name(const Catalog *catalog, int64_t route_id);

/* "sequencer", "archiver" or "route/shard"; NULL for a lease of a dropped route. Free with g_free. */
char *catalog_lease_name(const Catalog *catalog, int64_t route_id, int64_t shard);

/* The newest route that has this name, or else had it. It may have been dropped. */
const StoredRoute *catalog_route_named(const Catalog *catalog, const char *name);

/* The one that applies to that entry, or NULL. */
const Filter *stored_route_filter(const StoredRoute *route, int64_t seq);
bool stored_route_takes(const StoredRoute *route, int64_t seq, const char *topic);

/* Whether any route takes new messages of this topic. */
bool catalog_takes(const Catalog *catalog, const char *topic);
