#pragma once

#include "core/half.h"
#include "db/db.h"

#define HALF_COUNT_MAX_ROWS 100000

/* How many half messages are in that state, up to HALF_COUNT_MAX_ROWS; or -1. */
int64_t half_count(Db *db, HalfState state, GError **error);
