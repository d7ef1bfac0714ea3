/* Signs of trouble, cheap enough to read every few seconds: one statement each, and one probe for each shard. */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t route_id;
    char *throttled_by;    /* or NULL */
    int64_t waiting_since; /* when the oldest entry just past a shard's position was created; NEVER at the head */
} RouteSymptoms;

/* RouteSymptoms by route, and the head of the log. */
GArray *symptoms_of_routes(Db *db, int64_t *head, GError **error);

bool symptoms_intake_has_rows(Db *db, bool *has_rows, GError **error);

/* Of the routes with an alert for dead letters, the ids of those that have none left, in order. */
GArray *symptoms_routes_without_dead(Db *db, GError **error);
