#include "relay/scan.h"

#include "store/columns.h"
#include "store/intake.h"

/* Far longer than an INSERT takes between drawing its id and writing its row. */
#define GAP_MIN_AGE_US (2 * SECOND)
#define RECHECK_US SECOND
#define KEPT_IDS_MAX 1000
#define SWEEP_MIN_GAP_US SECOND
#define SWEEP_GAP_FACTOR 100 /* so sweeps take at most a hundredth of the time */

static const IdRange EVERYTHING = {INT64_MIN, INT64_MAX};

struct Scan {
    Gaps gaps;
    int64_t sweep_at_us;

    /* Set while the gaps below close_below wait for these transactions to end. */
    char **writers;
    bool writers_are_prepared;
    int64_t close_below;
    int64_t close_at_us;
};

Scan *scan_new(void)
{
    Scan *scan = g_new0(Scan, 1);
    gaps_reset(&scan->gaps);
    return scan;
}

void scan_free(Scan *scan)
{
    gaps_clear(&scan->gaps);
    g_strfreev(scan->writers);
    g_free(scan);
}

static const IdRange *ranges_of(const Scan *scan)
{
    return (const IdRange *)(void *)scan->gaps.ranges->data;
}

static bool await_writers(Scan *scan, Db *db, bool prepared_only, GError **error)
{
    g_strfreev(scan->writers);
    scan->writers = intake_hidden_writers(db, prepared_only, error);
    scan->writers_are_prepared = prepared_only;
    return scan->writers != NULL;
}

/* Returns 1 once every transaction that was writing when the gaps were marked has ended, else 0, or -1 on failure. */
static int writers_have_ended(Scan *scan, Db *db, GError **error)
{
    while (scan->writers[0] != NULL) {
        g_auto(GStrv) open = intake_hidden_writers(db, false, error);
        if (open == NULL)
            return -1;
        for (char **writer = scan->writers; *writer != NULL; writer++) {
            if (g_strv_contains((const char *const *)open, *writer))
                return 0;
        }
        if (scan->writers_are_prepared)
            break;
        if (!await_writers(scan, db, true, error))
            return -1;
    }
    return 1;
}

static bool close_gaps(Scan *scan, Db *db, GError **error)
{
    g_clear_pointer(&scan->writers, g_strfreev);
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
        return scan->gaps.ranges->len == 1 || await_writers(scan, db, false, error);
    }
    if (now_us < scan->close_at_us)
        return true;
    scan->close_at_us = now_us + RECHECK_US;
    int ended = writers_have_ended(scan, db, error);
    return ended == 0 || (ended == 1 && close_gaps(scan, db, error));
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
        /* MySQL draws ids for several rows at once, so rows that came after the gap was closed may follow a kept one.
         */
        if (rows == NULL || db_rows_count(rows) == 0 || !gaps_reopen(&scan->gaps, db_rows_int(rows, 0, PEEK_ID)))
            return g_steal_pointer(&rows);
    }
}

void scan_moved(Scan *scan, const GArray *ids)
{
    if (gaps_fill(&scan->gaps, (const int64_t *)(void *)ids->data, ids->len))
        return;
    /* Ids are not coming as we thought: they are set by hand, or their counter was set back. */
    g_clear_pointer(&scan->writers, g_strfreev);
    gaps_reset(&scan->gaps);
}
