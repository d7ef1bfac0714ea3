#include "relay/scan.h"

#include "store/intake.h"
#include "store/numbers.h"
#include "store/writers.h"

/* Far longer than an INSERT takes between drawing its id and writing its row. */
#define GAP_MIN_AGE_US (2 * SECOND)
#define RECHECK_US SECOND
#define MANY_GAPS 16
#define KEPT_IDS_MAX 1000
#define SWEEP_MIN_GAP_US SECOND
#define SWEEP_GAP_FACTOR 100 /* so sweeps take at most a hundredth of the time */

static const IdRange EVERYTHING = {INT64_MIN, INT64_MAX};

struct Scan {
    Gaps gaps;
    int64_t sweep_at_us;

    /* Set while the gaps below close_below wait for these transactions to end. */
    GArray *writers;
    bool writers_are_prepared;
    int64_t close_below;
    int64_t close_at_us;

    /*
     * Behind a transaction that stays open, gaps would pile up and slow every poll. So they are closed anyway, and each
     * poll asks after the transaction. Once any of these has ended, every id from `watched_from` on is looked at again.
     */
    GArray *watched; /* xids, ascending */
    int64_t watched_from;
};

Scan *scan_new(void)
{
    Scan *scan = g_new0(Scan, 1);
    gaps_reset(&scan->gaps);
    scan->watched = numbers_new();
    scan->watched_from = INT64_MAX;
    return scan;
}

void scan_free(Scan *scan)
{
    gaps_clear(&scan->gaps);
    g_clear_pointer(&scan->writers, g_array_unref);
    g_array_unref(scan->watched);
    g_free(scan);
}

static const IdRange *ranges_of(const Scan *scan)
{
    return (const IdRange *)(void *)scan->gaps.ranges->data;
}

/* False unless each of the open writers that may fill the marked gaps can be watched. */
static bool watch(Scan *scan, const GArray *open)
{
    g_autoptr(GArray) xids = g_array_copy(scan->watched);
    for (guint i = 0; i < open->len; i++) {
        const Writer *writer = &g_array_index(open, Writer, i);
        /* One that is prepared may be a marked one, under its new name. */
        if (!writer->is_prepared && !writers_contain(scan->writers, writer))
            continue;
        if (writer->xid == 0)
            return false;
        if (!numbers_contain(scan->watched, writer->xid))
            numbers_add(xids, writer->xid);
    }
    numbers_sort(xids);
    g_array_unref(scan->watched);
    scan->watched = g_steal_pointer(&xids);
    scan->watched_from = MIN(scan->watched_from, ranges_of(scan)[0].first);
    return true;
}

/* Whether no transaction that was writing when the gaps were marked can still fill them unnoticed. */
static bool may_close(Scan *scan, const GArray *open)
{
    for (guint i = 0; i < open->len; i++) {
        if (writers_contain(scan->writers, &g_array_index(open, Writer, i)))
            return scan->gaps.ranges->len > MANY_GAPS && watch(scan, open);
    }
    if (scan->writers_are_prepared)
        return true;
    scan->writers_are_prepared = true;
    g_array_set_size(scan->writers, 0);
    for (guint i = 0; i < open->len; i++) {
        if (g_array_index(open, Writer, i).is_prepared)
            g_array_append_val(scan->writers, g_array_index(open, Writer, i));
    }
    return scan->writers->len == 0;
}

static bool close_gaps(Scan *scan, Db *db, GError **error)
{
    g_clear_pointer(&scan->writers, g_array_unref);
    size_t count = 0;
    while (ranges_of(scan)[count].first < scan->close_below)
        count++;
    if (count == 0)
        return true;
    g_autoptr(GArray) kept = intake_ids(db, ranges_of(scan), count, KEPT_IDS_MAX, error);
    if (kept == NULL)
        return false;
    if (kept->len == KEPT_IDS_MAX)
        scan->close_below = MIN(scan->close_below, numbers_at(kept, KEPT_IDS_MAX - 1));
    gaps_close(&scan->gaps, scan->close_below, (const int64_t *)(void *)kept->data, kept->len);
    return true;
}

static bool tend_gaps(Scan *scan, Db *db, int64_t now_us, GError **error)
{
    if (scan->writers == NULL) {
        scan->close_below = gaps_top(&scan->gaps);
        scan->close_at_us = now_us + GAP_MIN_AGE_US;
        scan->writers_are_prepared = false;
        return scan->gaps.ranges->len == 1 || (scan->writers = writers_list(db, error)) != NULL;
    }
    if (now_us < scan->close_at_us)
        return true;
    scan->close_at_us = now_us + RECHECK_US;
    if (scan->writers->len == 0)
        return close_gaps(scan, db, error);
    g_autoptr(GArray) open = writers_list(db, error);
    return open != NULL && (!may_close(scan, open) || close_gaps(scan, db, error));
}

static void stop_watching(Scan *scan)
{
    gaps_open_from(&scan->gaps, scan->watched_from);
    scan->watched_from = INT64_MAX;
    g_array_set_size(scan->watched, 0);
    g_clear_pointer(&scan->writers, g_array_unref);
}

static DbRows *peek_or_sweep(Scan *scan, Db *db, size_t max_rows, GError **error)
{
    int64_t start_us = g_get_monotonic_time();
    if (start_us < scan->sweep_at_us)
        return intake_peek(db, ranges_of(scan), scan->gaps.ranges->len, max_rows, error);

    DbRows *rows = intake_peek(db, &EVERYTHING, 1, max_rows, error);
    scan->sweep_at_us = start_us + MAX(SWEEP_MIN_GAP_US, SWEEP_GAP_FACTOR * (g_get_monotonic_time() - start_us));
    return rows;
}

DbRows *scan_peek(Scan *scan, Db *db, size_t max_rows, GError **error)
{
    if (db_traits(db)->single_writer)
        return intake_peek(db, &EVERYTHING, 1, max_rows, error);
    if (!tend_gaps(scan, db, g_get_monotonic_time(), error))
        return NULL;
    for (;;) {
        g_autoptr(DbRows) rows = peek_or_sweep(scan, db, max_rows, error);
        if (rows == NULL)
            return NULL;
        /* Only after the peek: else it could see a row that a watched one's should precede (G4). */
        int ended = scan->watched->len > 0 ? writers_any_ended(db, scan->watched, error) : 0;
        if (ended < 0)
            return NULL;
        if (ended > 0) {
            stop_watching(scan);
            continue;
        }
        /* MySQL draws ids for several rows at once, so rows that came after a gap was closed may follow a kept one. */
        if (db_rows_count(rows) == 0 || !gaps_reopen(&scan->gaps, db_rows_int(rows, 0, PEEK_ID)))
            return g_steal_pointer(&rows);
    }
}

void scan_moved(Scan *scan, const GArray *ids)
{
    if (gaps_fill(&scan->gaps, (const int64_t *)(void *)ids->data, ids->len))
        return;
    /* Ids are not coming as we thought: they are set by hand, or their counter was set back. */
    g_clear_pointer(&scan->writers, g_array_unref);
    gaps_reset(&scan->gaps);
}
