#include "store/half_count.h"

/* The order keeps the planner to the index, so that it never reads the decided ones. */
static const DbQuery COUNT = {"SELECT COUNT(*) FROM (SELECT state FROM outbox_half WHERE state = $1 ORDER BY checker, "
                              "state_at LIMIT $2) bounded"};

int64_t half_count(Db *db, HalfState state, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &COUNT, DB_ARGS(db_int(state), db_int(HALF_COUNT_MAX_ROWS)), error);
    return rows != NULL ? db_rows_int(rows, 0, 0) : -1;
}
