/* The reads that a relay makes all the time, for db_plan. Each calls the function that the relay calls. */
#pragma once

#include "db/db.h"

typedef struct {
    const char *name;
    const char *table; /* the one that grows */
    void (*run)(Db *db, GError **error);
} HotQuery;

extern const HotQuery HOT_QUERIES[]; /* ends with {0} */
