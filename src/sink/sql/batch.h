/* One delivery to a database: the attempts that it takes, and who is to blame if they fail. */
#pragma once

#include "apply/once.h"
#include "sink/sink.h"
#include "sink/sql/targets.h"

/* Sets the delivery's outcome. Of the application, the caller fills in program, consumer and expect_duplicates. */
void sql_batch_apply(Db *db, Target *target, Application *application, int64_t timeout_us, Delivery *delivery);

/* For a failure before any attempt. */
void sql_batch_refuse(const GError *error, Delivery *delivery);
