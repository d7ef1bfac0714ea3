/*
 * Each route's rate over all instances, with no counter in the database: what its position has passed between two
 * reports, less what has become a retry or a dead letter, was delivered or discarded.
 */
#pragma once

#include "ops/result.h"
#include "store/report.h"

/* Sets "rate" in each of the entry's routes: messages a second, or null if there is no earlier report to compare. */
bool flow_set_rates(Db *db, const Report *earlier, const Report *report, Result *entry, GError **error);
