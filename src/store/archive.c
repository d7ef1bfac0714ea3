#include "store/archive.h"

#include "store/blocks.h"
#include "store/columns.h"
#include "store/id_list.h"
#include "store/log.h"
#include "store/removal.h"
#include "store/shards.h"

#define BATCH_ROWS 2000

#define ARCHIVED_TO "(SELECT position_seq FROM outbox_lease WHERE route_id = -2 AND shard = 0)"
/* The entry at this position stays, since checkpoints name it. Without routes, it is the head. */
#define LOWEST_POSITION "(SELECT MIN(position_seq) FROM outbox_lease WHERE route_id <> -2)"
#define FIRST_KEPT "COALESCE((SELECT MIN(seq) FROM outbox_archive), " ARCHIVED_TO " + 1)"

/* Each query that finds work takes an age and a number of rows, and starts with these columns. */
enum {
    FOUND_SEQ,
    FOUND_SIZE,
    FOUND_IS_OLD,
    FOUND_ROUTE_ID,
};

#define OLDEST(table, condition)                                                                            \
    "SELECT seq, size, CASE WHEN logged_at <= {now} - $1 THEN 1 ELSE 0 END FROM " table " WHERE " condition \
    "seq < " LOWEST_POSITION " ORDER BY seq LIMIT $2"
static const DbQuery OLDEST_LOGGED = {OLDEST("outbox_log", "seq > " ARCHIVED_TO " AND ")};
static const DbQuery OLDEST_ARCHIVED = {OLDEST("outbox_archive", "")};

/* While its entry is there, a message with no row in outbox_history would pass for delivered. */
static const DbQuery ORPHANED_HISTORY = {
    "SELECT k.seq, 0, 1, r.route_id FROM (SELECT " FIRST_KEPT " AS seq) k"
    " CROSS JOIN (SELECT route_id FROM outbox_route UNION ALL SELECT 0) r"
    " WHERE (SELECT seq FROM outbox_history h WHERE h.route_id = r.route_id ORDER BY seq LIMIT 1) < k.seq LIMIT 1"};

/* What an interrupted `route drop` has left has no shards to lock. */
#define OLD_DEAD                                    \
    " FROM outbox_dead WHERE died_at <= {now} - $1" \
    " AND (SELECT COUNT(*) FROM outbox_route r WHERE r.route_id = outbox_dead.route_id AND dropped = 1) = 0"
static const DbQuery OLDEST_DEAD = {"SELECT seq, size, 1, route_id, died_at" OLD_DEAD " ORDER BY died_at LIMIT $2"};
#define FOUND_DIED_AT (FOUND_ROUTE_ID + 1)

#define COPY_FROM "INSERT INTO outbox_archive (seq, " MESSAGE_COLUMNS ") SELECT seq, " MESSAGE_COLUMNS " FROM "
#define THESE " WHERE seq BETWEEN $1 AND $2"
static const DbQuery COPY = {COPY_FROM "outbox_log" THESE, .postgres = "WITH moved AS (DELETE FROM outbox_log" THESE
                                                                       " RETURNING *) " COPY_FROM "moved"};
static const DbQuery DELETE_COPIED = {"DELETE FROM outbox_log" THESE};
static const DbQuery DELETE_ARCHIVED = {"DELETE FROM outbox_archive" THESE};

static const DbQuery BOUNDS = {"SELECT " FIRST_KEPT ", " ARCHIVED_TO ", " LOWEST_POSITION};
static const DbQuery COUNT_DEAD = {"SELECT COUNT(*)" OLD_DEAD, .may_scan = true};

typedef struct {
    LeaseRow archiver;
    const DbRows *rows;
    size_t count;
} Batch;

typedef struct {
    const DbQuery *find;
    bool stops_sequencer;
    int64_t (*work)(Db *db, const Batch *batch, GError **error); /* returns how many rows, or -1 */
} Chore;

static int64_t last_of(const Batch *batch, size_t column)
{
    return db_rows_int(batch->rows, batch->count - 1, column);
}

static int64_t move_entries(Db *db, const Batch *batch, GError **error)
{
    const DbArg *args = DB_ARGS(db_int(batch->archiver.position + 1), db_int(last_of(batch, FOUND_SEQ)));
    int64_t moved = db_change(db, &COPY, args, error);
    bool done = moved >= 0 &&
                (db_traits(db)->dialect == DB_POSTGRES || db_change(db, &DELETE_COPIED, args, error) >= 0) &&
                lease_advance(db, &batch->archiver, last_of(batch, FOUND_SEQ), error);
    return done ? moved : -1;
}

static int64_t delete_entries(Db *db, const Batch *batch, GError **error)
{
    if (!blocks_forget(db, last_of(batch, FOUND_SEQ), error))
        return -1;
    return db_change(db, &DELETE_ARCHIVED,
                     DB_ARGS(db_int(db_rows_int(batch->rows, 0, FOUND_SEQ)), db_int(last_of(batch, FOUND_SEQ))), error);
}

static int64_t forget_history(Db *db, const Batch *batch, GError **error)
{
    return removal_purge(db, "outbox_history", last_of(batch, FOUND_ROUTE_ID), last_of(batch, FOUND_SEQ), error);
}

/* Only those of the oldest one's route, so that one route's shards are locked at a time. */
static int64_t discard_letters(Db *db, const Batch *batch, GError **error)
{
    int64_t route_id = db_rows_int(batch->rows, 0, FOUND_ROUTE_ID);
    g_autoptr(GArray) seqs = numbers_new();
    for (size_t row = 0; row < batch->count; row++) {
        if (db_rows_int(batch->rows, row, FOUND_ROUTE_ID) == route_id)
            numbers_add(seqs, db_rows_int(batch->rows, row, FOUND_SEQ));
    }
    numbers_sort(seqs);
    if (!shards_lock(db, route_id, NULL, error))
        return -1;
    return removal_discard_dead(db, route_id, seqs, last_of(batch, FOUND_DIED_AT), error);
}

static const Chore MOVE = {&OLDEST_LOGGED, .work = move_entries};
/* A rewind or a new route may want the entries, and either holds the sequencer's lock. */
static const Chore DELETE = {&OLDEST_ARCHIVED, .stops_sequencer = true, .work = delete_entries};
static const Chore FORGET = {&ORPHANED_HISTORY, .work = forget_history};
static const Chore DISCARD = {&OLDEST_DEAD, .work = discard_letters};

typedef struct {
    const Chore *chore;
    const Lease *lease;
    int64_t age_us;
    int64_t rows;
    bool left_some; /* that are old enough, or may have */
} Turn;

/* `count` becomes the number of rows, from the first, that are old enough and fit in a batch. */
static DbRows *find_work(Db *db, const Turn *turn, size_t max_rows, size_t *count, GError **error)
{
    DbRows *rows = db_run(db, turn->chore->find, DB_ARGS(db_int(turn->age_us), db_int((int64_t)max_rows)), error);
    *count = rows != NULL ? removal_fit(rows, 0, max_rows, FOUND_SIZE) : 0;
    while (*count > 0 && db_rows_int(rows, *count - 1, FOUND_IS_OLD) == 0)
        --*count;
    return rows;
}

static bool take_turn(Db *db, void *data, GError **error)
{
    Turn *turn = data;
    Batch batch = {0};
    if (turn->lease != NULL ? !lease_fence(db, turn->lease, &batch.archiver, error)
                            : !lease_lock(db, LEASE_ARCHIVER, 0, &batch.archiver, error))
        return false;
    if (turn->chore->stops_sequencer && !shards_lock(db, ROUTE_NONE, NULL, error))
        return false;
    g_autoptr(DbRows) rows = find_work(db, turn, BATCH_ROWS, &batch.count, error);
    batch.rows = rows;
    turn->left_some = batch.count == BATCH_ROWS || (rows != NULL && batch.count < db_rows_count(rows) &&
                                                    db_rows_int(rows, batch.count, FOUND_IS_OLD) != 0);
    turn->rows = batch.count > 0 ? turn->chore->work(db, &batch, error) : 0;
    return rows != NULL && turn->rows >= 0;
}

static bool do_chore(Db *db, Turn turn, int64_t *total, bool *behind, GError **error)
{
    if (turn.age_us == NEVER)
        return true;
    /* Mostly there is nothing to do, and finding that out takes no lock. */
    size_t count = 0;
    g_autoptr(DbRows) rows = find_work(db, &turn, 1, &count, error);
    if (rows == NULL || (count > 0 && !db_transact(db, take_turn, &turn, error)))
        return false;
    *total += turn.rows;
    *behind |= turn.left_some;
    return true;
}

int64_t archive_progress_total(const ArchiveProgress *progress)
{
    return progress->archived + progress->deleted + progress->forgotten + progress->discarded + progress->inbox.steps +
           progress->inbox.deleted + progress->half.halves + progress->half.decisions;
}

bool archive_step_left_work(const ArchiveProgress *step)
{
    return step->behind || step->forgotten + step->discarded + step->inbox.steps > 0 ||
           MAX(step->half.halves, step->half.decisions) >= ID_LIST_MAX;
}

bool archive_step(Db *db, const Lease *lease, const RetentionConfig *retention, ArchiveProgress *progress,
                  GError **error)
{
    return do_chore(db, (Turn){&MOVE, lease, retention->log_us}, &progress->archived, &progress->behind, error) &&
           do_chore(db, (Turn){&DISCARD, lease, retention->dead_us}, &progress->discarded, &progress->behind, error) &&
           do_chore(db, (Turn){&DELETE, lease, retention->archive_us}, &progress->deleted, &progress->behind, error) &&
           do_chore(db, (Turn){&FORGET, lease, retention->archive_us}, &progress->forgotten, &progress->behind,
                    error) &&
           inbox_retention_step(db, retention->inbox_us, &progress->inbox, error) &&
           half_retention_step(db, retention, &progress->half, error);
}

/* The last seq, up to `last`, that has that age. */
static bool last_of_age(Db *db, int64_t age_us, int64_t now_us, int64_t last, int64_t *seq, GError **error)
{
    *seq = 0;
    return age_us == NEVER || log_position_at(db, now_us - age_us + 1, last, seq, error);
}

bool archive_preview(Db *db, const RetentionConfig *retention, int64_t now_us, ArchiveProgress *progress,
                     GError **error)
{
    g_autoptr(DbRows) bounds = db_run(db, &BOUNDS, NULL, error);
    if (bounds == NULL)
        return false;
    int64_t archived_to = db_rows_int(bounds, 0, 1);
    int64_t passed_to = db_rows_int(bounds, 0, 2) - 1;
    int64_t move_to = 0;
    int64_t delete_to = 0;
    if (!last_of_age(db, retention->log_us, now_us, passed_to, &move_to, error) ||
        !last_of_age(db, retention->archive_us, now_us, MIN(MAX(move_to, archived_to), passed_to), &delete_to, error))
        return false;
    *progress = (ArchiveProgress){MAX(move_to - archived_to, 0), MAX(delete_to - db_rows_int(bounds, 0, 0) + 1, 0)};
    if (!inbox_retention_preview(db, retention->inbox_us, &progress->inbox.deleted, error) ||
        !half_retention_preview(db, retention, &progress->half, error))
        return false;
    return retention->dead_us == NEVER ||
           (progress->discarded = number_read(db, &COUNT_DEAD, DB_ARGS(db_int(retention->dead_us)), error)) >= 0;
}
