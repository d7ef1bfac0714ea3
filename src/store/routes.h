/*
 * Changes to the routes that a database holds. Each is made under the sequencer's lock and raises its version, so no
 * message is sequenced against routes that are out of date.
 */
#pragma once

#include "config/config.h"
#include "store/catalog.h"

/* In a transaction: takes the sequencer's lock, and gives the routes and the head of the log. */
Catalog *routes_lock(Db *db, int64_t *head, GError **error);

/* Tells every instance to read the routes again. */
bool routes_announce(Db *db, GError **error);

/* From after_seq on, the route takes these patterns. */
bool routes_set_filter(Db *db, int64_t route_id, int64_t after_seq, char *const *patterns, GError **error);

/* Adds the lease rows of a route that has none. */
bool routes_add_shards(Db *db, int64_t route_id, int64_t shards, int64_t position, GError **error);

/*
 * Adds, renames and widens the config's routes from this database; it never narrows or reshards one, so that an
 * instance with an older config cannot undo a newer one. A dropped route is added anew only if `revive` is set.
 */
bool routes_register(Db *db, const Config *config, const char *database, bool revive, GError **error);
