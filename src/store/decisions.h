/* The database check: outbox_decision, in the database of the business transaction. */
#pragma once

#include "core/half.h"
#include "db/db.h"

/* For each of at most ID_LIST_MAX ids: HALF_CONFIRMED, HALF_CANCELLED, or HALF_ABSENT while no row is committed. */
bool decisions_read(Db *db, const GPtrArray *ids, HalfState *outcomes, GError **error);

/*
 * Outside a transaction: writes 'rollback' unless there is a row, and tells which won. So it shuts out a business
 * transaction that starts late, and waits for one that is running: OUTBOX_ERROR_BUSY if that takes too long.
 *
 * It writes nothing for a message that is half as old as rows are kept: its commit may have been deleted.
 */
bool decisions_settle(Db *db, const char *id, int64_t age_us, int64_t kept_us, HalfState *outcome, GError **error);
