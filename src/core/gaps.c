#include "core/gaps.h"

static void append(GArray *ranges, int64_t first, int64_t last)
{
    g_array_append_vals(ranges, &(IdRange){first, last}, 1);
}

static GArray *ranges_new(void)
{
    return g_array_new(false, false, sizeof(IdRange));
}

static int compare_widths(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t width_before(const IdRange *range)
{
    return (uint64_t)range->first - (uint64_t)range[-1].last;
}

/* Joins the gaps that have the fewest moved rows between them. The range at the top stays apart. */
static void join_nearest(GArray *ranges)
{
    IdRange *all = (IdRange *)(void *)ranges->data;
    size_t gap_count = ranges->len - 1;
    size_t excess = gap_count - GAPS_MAX;
    g_autofree uint64_t *widths = g_new(uint64_t, gap_count - 1);
    for (size_t i = 1; i < gap_count; i++)
        widths[i - 1] = width_before(&all[i]);
    qsort(widths, gap_count - 1, sizeof *widths, compare_widths);
    uint64_t widest_joined = widths[excess - 1];

    size_t length = 1;
    for (size_t i = 1; i < ranges->len; i++) {
        all[length] = all[i];
        if (excess > 0 && i < gap_count && width_before(&all[length]) <= widest_joined) {
            all[length - 1].last = all[length].last;
            excess--;
        } else {
            length++;
        }
    }
    g_array_set_size(ranges, (guint)length);
}

static void replace(Gaps *gaps, GArray *ranges)
{
    if (ranges->len > GAPS_MAX + 1)
        join_nearest(ranges);
    gaps_clear(gaps);
    gaps->ranges = ranges;
}

void gaps_reset(Gaps *gaps)
{
    GArray *everything = ranges_new();
    append(everything, INT64_MIN, INT64_MAX);
    replace(gaps, everything);
    gaps->closed_below = INT64_MIN;
}

void gaps_clear(Gaps *gaps)
{
    g_clear_pointer(&gaps->ranges, g_array_unref);
}

int64_t gaps_top(const Gaps *gaps)
{
    return g_array_index(gaps->ranges, IdRange, gaps->ranges->len - 1).first;
}

bool gaps_fill(Gaps *gaps, const int64_t *ids, size_t count)
{
    GArray *left = ranges_new();
    bool expected = true;
    size_t next = 0;
    for (guint i = 0; i < gaps->ranges->len; i++) {
        IdRange range = g_array_index(gaps->ranges, IdRange, i);
        /* The very last id is never taken out, so that there always is a range at the top. */
        for (; next < count && ids[next] <= range.last && ids[next] < INT64_MAX; next++) {
            if (ids[next] < range.first) {
                expected = false;
                continue;
            }
            if (ids[next] > range.first)
                append(left, range.first, ids[next] - 1);
            range.first = ids[next] + 1;
        }
        if (range.first <= range.last)
            append(left, range.first, range.last);
    }
    replace(gaps, left);
    return expected;
}

void gaps_close(Gaps *gaps, int64_t below, const int64_t *kept, size_t count)
{
    GArray *left = ranges_new();
    for (size_t i = 0; i < count && kept[i] < below; i++)
        append(left, kept[i], kept[i]);
    for (guint i = 0; i < gaps->ranges->len; i++) {
        IdRange range = g_array_index(gaps->ranges, IdRange, i);
        if (range.last >= below)
            append(left, MAX(range.first, below), range.last);
    }
    replace(gaps, left);
    gaps->closed_below = MAX(gaps->closed_below, below);
}

void gaps_open_from(Gaps *gaps, int64_t id)
{
    IdRange *all = (IdRange *)(void *)gaps->ranges->data;
    guint at = 0;
    while (all[at].last < id)
        at++;
    all[at] = (IdRange){MIN(all[at].first, id), INT64_MAX};
    g_array_set_size(gaps->ranges, at + 1);
    gaps->closed_below = MIN(gaps->closed_below, id);
}

bool gaps_reopen(Gaps *gaps, int64_t id)
{
    IdRange *all = (IdRange *)(void *)gaps->ranges->data;
    guint at = 0;
    while (all[at].last < id)
        at++;
    if (id >= gaps->closed_below || id < all[at].first)
        return false;
    guint end = at + 1;
    while (end < gaps->ranges->len && all[end].first < gaps->closed_below)
        end++;
    all[at].last = MAX(all[end - 1].last, gaps->closed_below - 1);
    g_array_remove_range(gaps->ranges, at + 1, end - at - 1);
    gaps->closed_below = id;
    return true;
}
