/*
 * Every instance does all of this, with no lease, since all of it may be done twice: one thread takes up the records
 * that are due and deletes expired ones, and one for each participating database looks for branches left behind.
 */
#pragma once

#include "txn/run.h"

/* No I/O. */
Recovery *recovery_new(Coordinator *coordinator, GError **error);
void recovery_start(Recovery *recovery);
void recovery_free(Recovery *recovery);
