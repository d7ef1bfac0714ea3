#include "core/gaps.h"
#include "random.h"

#define IDS 1500

static const IdRange *range_at(const Gaps *gaps, guint index)
{
    return &g_array_index(gaps->ranges, IdRange, index);
}

/* Sets covered[id] for the ids below IDS, and checks the shape of the ranges. */
static void read_coverage(const Gaps *gaps, bool covered[IDS])
{
    g_assert_cmpuint(gaps->ranges->len, <=, GAPS_MAX + 1);
    g_assert_cmpint(range_at(gaps, gaps->ranges->len - 1)->last, ==, INT64_MAX);
    memset(covered, 0, IDS * sizeof *covered);
    for (guint i = 0; i < gaps->ranges->len; i++) {
        const IdRange *range = range_at(gaps, i);
        g_assert_cmpint(range->first, <=, range->last);
        g_assert_true(i == 0 || range[-1].last < range->first);
        for (int64_t id = MAX(range->first, 0); id <= MIN(range->last, IDS - 1); id++)
            covered[id] = true;
    }
}

static size_t pick(const bool open[IDS], int below, int one_of, int64_t ids[IDS])
{
    size_t count = 0;
    for (int id = 0; id < below; id++) {
        if (open[id] && one_in(one_of))
            ids[count++] = id;
    }
    return count;
}

static void close_some(Gaps *gaps, bool open[IDS], int below)
{
    int64_t kept[IDS];
    size_t count = pick(open, IDS, between(1, 4), kept);
    gaps_close(gaps, below, kept, count);
    memset(open, 0, (size_t)below * sizeof *open);
    for (size_t i = 0; i < count; i++)
        open[kept[i]] = true;
}

/* Ids that were moved may be covered again too. */
static void reopen_some(Gaps *gaps, bool open[IDS], int id)
{
    if (!open[id] || !gaps_reopen(gaps, id))
        return;
    g_assert_false(gaps_reopen(gaps, id));
    bool covered[IDS];
    read_coverage(gaps, covered);
    for (int later = id; later < IDS; later++)
        open[later] |= covered[later];
}

/* G1. Until there are too many gaps, nothing else is covered either. */
static void every_open_id_stays_covered(void)
{
    Gaps gaps = {0};
    gaps_reset(&gaps);
    bool open[IDS];
    memset(open, true, sizeof open);
    bool joined = false;
    int top = 0;
    for (int drawn = 0, step = between(10, 400); (drawn += between(1, step)) < IDS;) {
        int64_t ids[IDS];
        size_t count = pick(open, drawn, between(1, 3), ids);
        g_assert_true(gaps_fill(&gaps, ids, count));
        for (size_t i = 0; i < count; i++) {
            open[ids[i]] = false;
            top = MAX(top, (int)ids[i] + 1);
        }
        joined |= gaps.ranges->len > GAPS_MAX;
        if (top > 0 && one_in(4))
            close_some(&gaps, open, between(0, top));
        joined |= gaps.ranges->len > GAPS_MAX;
        reopen_some(&gaps, open, between(0, top));

        bool covered[IDS];
        read_coverage(&gaps, covered);
        for (int id = 0; id < IDS; id++)
            g_assert_true(open[id] ? covered[id] : joined || !covered[id]);
        g_assert_cmpint(gaps_top(&gaps), ==, top > 0 ? top : INT64_MIN);
    }
    gaps_clear(&gaps);
}

static void opening_from_an_id_covers_all_above_it_and_keeps_the_rest(void)
{
    Gaps gaps = {0};
    gaps_reset(&gaps);
    int64_t moved[IDS];
    size_t count = 0;
    for (int id = 0; id < IDS; id++) {
        if (!one_in(20))
            moved[count++] = id;
    }
    gaps_fill(&gaps, moved, count);
    gaps_close(&gaps, between(0, IDS / 2), NULL, 0);
    bool before[IDS];
    bool after[IDS];
    read_coverage(&gaps, before);
    int from = between(0, IDS - 1);
    gaps_open_from(&gaps, from);
    read_coverage(&gaps, after);
    for (int id = 0; id < IDS; id++)
        g_assert_cmpint(after[id], ==, id >= from || before[id]);
    gaps_clear(&gaps);
}

static void an_id_that_comes_again_is_reported(void)
{
    Gaps gaps = {0};
    gaps_reset(&gaps);
    int64_t ids[] = {INT64_MIN, between(-9, 9), between(10, 99), INT64_MAX};
    g_assert_true(gaps_fill(&gaps, ids, G_N_ELEMENTS(ids)));
    g_assert_cmpint(range_at(&gaps, gaps.ranges->len - 1)->last, ==, INT64_MAX);
    g_assert_false(gaps_fill(&gaps, &ids[between(0, 2)], 1));
    gaps_clear(&gaps);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    property_add("/gaps/every-open-id-stays-covered", every_open_id_stays_covered);
    property_add("/gaps/opening-from-an-id", opening_from_an_id_covers_all_above_it_and_keeps_the_rest);
    property_add("/gaps/an-id-that-comes-again-is-reported", an_id_that_comes_again_is_reported);
    return g_test_run();
}
