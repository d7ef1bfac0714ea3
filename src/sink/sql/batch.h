/* One delivery to a database: the attempts that it takes, and who is to blame if they fail. */
#pragma once

#include <stdatomic.h>

#include "apply/once.h"
#include "sink/sink.h"
#include "sink/sql/targets.h"

/* What a route's batches share, on any thread. */
typedef struct {
    const Program *program;
    Target *target;
    int64_t timeout_us;

    /* What earlier batches have met; zero at first. */
    atomic_bool met_duplicates;
    _Atomic int64_t takes_turns_until_us;
} SqlRoute;

/* Sets the delivery's outcome. */
void sql_batch_apply(SqlRoute *route, Db *db, const char *consumer, Delivery *delivery);

/* For a failure before any attempt. */
void sql_batch_refuse(const GError *error, Delivery *delivery);
