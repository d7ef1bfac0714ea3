/* Deletes old inbox rows on a walk along the primary key, whose place is stored, so that anyone can go on with it. */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t steps;
    int64_t deleted;
} InboxProgress;

/*
 * One small batch of the walk, added to `progress`. With none under way, one starts if a tenth of the age, or a day,
 * has passed since the last did. Adds nothing if there is nothing to do.
 */
bool inbox_retention_step(Db *db, int64_t age_us, InboxProgress *progress, GError **error);

/* Makes the next step start a walk. */
bool inbox_retention_restart(Db *db, GError **error);

/* How many rows have that age. Reads them all. */
bool inbox_retention_preview(Db *db, int64_t age_us, int64_t *count, GError **error);

/* The latest time at which a row that has been deleted was received, or 0. */
bool inbox_forgotten_to(Db *db, int64_t *time_us, GError **error);
