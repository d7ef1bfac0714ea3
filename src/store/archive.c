#include "store/archive.h"

#include "store/columns.h"

#define BATCH_ROWS 2000
#define BATCH_MAX_BYTES (8 * MIB)

/* The entry at the lowest position stays, since checkpoints name it. Without routes, that is the head. */
#define PASSED "seq < (SELECT MIN(position_seq) FROM outbox_lease WHERE route_id <> -2)"

static const DbQuery OLDEST = {
    "SELECT seq, size, CASE WHEN logged_at <= {now} - $1 THEN 1 ELSE 0 END FROM outbox_log"
    " WHERE seq > (SELECT position_seq FROM outbox_lease WHERE route_id = -2 AND shard = 0) AND " PASSED
    " ORDER BY seq LIMIT $2"};

#define COPY_FROM "INSERT INTO outbox_archive (seq, " MESSAGE_COLUMNS ") SELECT seq, " MESSAGE_COLUMNS " FROM "
#define THESE " WHERE seq BETWEEN $1 AND $2"
static const DbQuery COPY = {COPY_FROM "outbox_log" THESE, .postgres = "WITH moved AS (DELETE FROM outbox_log" THESE
                                                                       " RETURNING *) " COPY_FROM "moved"};
static const DbQuery DELETE_COPIED = {"DELETE FROM outbox_log" THESE};

typedef struct {
    const Lease *lease;
    int64_t age_us;
    int64_t moved;
} Move;

/* The last seq of the next batch, 0 if there is none, or -1. */
static int64_t batch_end(Db *db, int64_t age_us, int64_t max_rows, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &OLDEST, DB_ARGS(db_int(age_us), db_int(max_rows)), error);
    if (rows == NULL)
        return -1;
    int64_t last = 0;
    size_t bytes = 0;
    for (size_t row = 0; row < db_rows_count(rows) && db_rows_int(rows, row, 2) == 1 && bytes < BATCH_MAX_BYTES;
         row++) {
        last = db_rows_int(rows, row, 0);
        bytes += (size_t)db_rows_int(rows, row, 1);
    }
    return last;
}

static bool move_batch(Db *db, void *data, GError **error)
{
    Move *move = data;
    move->moved = 0;
    LeaseRow row;
    if (move->lease != NULL ? !lease_fence(db, move->lease, &row, error)
                            : !lease_lock(db, LEASE_ARCHIVER, 0, &row, error))
        return false;
    int64_t last = batch_end(db, move->age_us, BATCH_ROWS, error);
    if (last <= 0)
        return last == 0;
    const DbArg *args = DB_ARGS(db_int(row.position + 1), db_int(last));
    move->moved = db_change(db, &COPY, args, error);
    return move->moved >= 0 &&
           (db_traits(db)->dialect == DB_POSTGRES || db_change(db, &DELETE_COPIED, args, error) >= 0) &&
           lease_advance(db, &row, last, error);
}

bool archive_step(Db *db, const Lease *lease, const RetentionConfig *retention, ArchiveProgress *progress,
                  GError **error)
{
    /* Mostly there is nothing to do, and finding that out takes no lock. */
    int64_t first = retention->log_us == NEVER ? 0 : batch_end(db, retention->log_us, 1, error);
    Move move = {lease, retention->log_us};
    if (first < 0 || (first > 0 && !db_transact(db, move_batch, &move, error)))
        return false;
    progress->archived += move.moved;
    return true;
}
