#include "store/report_counts.h"

#include "core/topic.h"
#include "store/lease.h"
#include "store/numbers.h"

/* Of the log: the newest entries are all read, and the rest is sampled. */
#define LOG_EXACT_ROWS 50000
#define LOG_SAMPLE_ROWS 25000
/* Of each table of exceptions, shared among the routes that have some. */
#define EXCEPTION_EXACT_ROWS 100000
#define EXCEPTION_SAMPLE_ROWS 25000
#define STRATA 32

enum {
    RETRY,
    DEAD,
    HISTORY,
    EXCEPTION_TABLES
};
static const char *const TABLE_NAMES[] = {"outbox_retry", "outbox_dead", "outbox_history"};

#define LAST_SEQ(table) "(SELECT seq FROM " table " x WHERE x.route_id = r.route_id ORDER BY seq DESC LIMIT 1)"
#define EVERY_ROUTE "(SELECT route_id FROM outbox_route UNION ALL SELECT 0) r"

/* Each form is the one that the planner answers with a probe for each route. */
// clang-format off
static const DbQuery LAST_SEQS = {
    "SELECT r.route_id, " LAST_SEQ("outbox_retry") ", " LAST_SEQ("outbox_dead") ", " LAST_SEQ("outbox_history")
    " FROM " EVERY_ROUTE,
    .mysql = "$1"};
// clang-format on

#define SEQS_IN_RANGE " WHERE route_id = $2 AND seq > $3 AND seq <= $4 ORDER BY seq LIMIT $5"
static const DbQuery SEQS = {"SELECT seq FROM $1" SEQS_IN_RANGE,
                             .mysql = "SELECT seq FROM $1 FORCE INDEX (PRIMARY)" SEQS_IN_RANGE};

#define ENTRIES_OF(table) "SELECT seq, created_at, substr(topic, 1, 256) FROM " table " WHERE seq > $1 AND seq <= $2"
static const DbQuery ENTRIES = {ENTRIES_OF("outbox_archive") " UNION ALL " ENTRIES_OF("outbox_log")};

/* A route's rows in one table of exceptions, with after < seq <= last. */
typedef struct {
    const char *table;
    int64_t route_id;
    int64_t after, last;
    Tally *tally;     /* what they are added to */
    GHashTable *seen; /* if not NULL, gets the seqs that were read */
} Span;

/* What is known of a route's entries past its position. */
typedef struct {
    RouteFigures *figures;
    double taken;
    Tally recorded; /* those that have an exception row, and so are no backlog */
    GHashTable *recorded_seqs;
} Backlog;

static void tally_add(Tally *tally, double count, bool estimated)
{
    tally->count += (int64_t)(count + 0.5);
    tally->estimated |= estimated;
}

/* Counts the span's first rows and moves its start past them. Sets how dense they were, or 0 if that was all of them.
 */
static bool count_first_rows(Db *db, Span *span, int64_t limit, double *density, GError **error)
{
    const DbArg *args =
        DB_ARGS(db_sql(span->table), db_int(span->route_id), db_int(span->after), db_int(span->last), db_int(limit));
    g_autoptr(DbRows) rows = db_run(db, &SEQS, args, error);
    if (rows == NULL)
        return false;
    size_t count = db_rows_count(rows);
    for (size_t row = 0; span->seen != NULL && row < count; row++)
        g_hash_table_add(span->seen, GSIZE_TO_POINTER(db_rows_int(rows, row, 0)));
    span->tally->count += (int64_t)count;
    span->after = (int64_t)count < limit ? span->last : db_rows_int(rows, count - 1, 0);
    *density = span->after == span->last ? 0 : (double)(count - 1) / (double)(span->after - db_rows_int(rows, 0, 0));
    return true;
}

/* The span gets one of that many shares of the rows that may be read. */
static bool count_span(Db *db, Span span, int64_t shares, GError **error)
{
    double density = 0;
    if (!count_first_rows(db, &span, MAX(EXCEPTION_EXACT_ROWS / shares, 2), &density, error))
        return false;
    /* Failures come in bursts, so each stratum of the rest is sampled by itself. */
    int64_t strata = MAX(STRATA / shares, 1);
    for (int64_t left = strata; left > 0 && span.after < span.last; left--) {
        Span stratum = span;
        span.after = stratum.last = span.after + (span.last - span.after + left - 1) / left;
        if (!count_first_rows(db, &stratum, MAX(EXCEPTION_SAMPLE_ROWS / shares / strata, 2), &density, error))
            return false;
        tally_add(span.tally, density * (double)(stratum.last - stratum.after), density > 0);
    }
    return true;
}

static bool count_spans(Db *db, const GArray *spans, GError **error)
{
    for (size_t i = 0; i < spans->len; i++) {
        if (!count_span(db, g_array_index(spans, Span, i), spans->len, error))
            return false;
    }
    return true;
}

static void add_span(GArray *spans, Span span)
{
    if (span.last > span.after)
        g_array_append_val(spans, span);
}

static Backlog *find_backlog(GArray *backlogs, int64_t route_id)
{
    for (size_t i = 0; i < backlogs->len; i++) {
        if (g_array_index(backlogs, Backlog, i).figures->route->id == route_id)
            return &g_array_index(backlogs, Backlog, i);
    }
    return NULL;
}

/* MySQL makes it a probe only for a constant. For a join it may read the table, if a flood has outrun its statistics.
 */
static char *probes_for(const Catalog *catalog)
{
    GString *sql = g_string_new(NULL);
    for (guint i = 0; i <= catalog->routes->len; i++) {
        int id = i == 0 ? ROUTE_NONE : (int)((const StoredRoute *)catalog->routes->pdata[i - 1])->id;
        g_string_append_printf(sql, "%sSELECT %d", i > 0 ? " UNION ALL " : "", id);
        for (size_t table = 0; table < EXCEPTION_TABLES; table++)
            g_string_append_printf(sql, ", (SELECT MAX(seq) FROM %s WHERE route_id = %d)", TABLE_NAMES[table], id);
    }
    return g_string_free(sql, false);
}

static bool count_exceptions(Db *db, Report *report, GArray *backlogs, GError **error)
{
    g_autofree char *probes = probes_for(report->catalog);
    g_autoptr(DbRows) rows = db_run(db, &LAST_SEQS, DB_ARGS(db_sql(probes)), error);
    if (rows == NULL)
        return false;
    g_autoptr(GArray) retrying = g_array_new(false, false, sizeof(Span));
    g_autoptr(GArray) dead = g_array_new(false, false, sizeof(Span));
    g_autoptr(GArray) recorded = g_array_new(false, false, sizeof(Span));
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        int64_t id = db_rows_int(rows, row, 0);
        int64_t last[EXCEPTION_TABLES];
        for (size_t table = 0; table < EXCEPTION_TABLES; table++)
            last[table] = db_rows_int(rows, row, table + 1);
        if (id == ROUTE_NONE)
            add_span(dead, (Span){TABLE_NAMES[DEAD], id, 0, last[DEAD], &report->unrouted});
        Backlog *backlog = find_backlog(backlogs, id);
        if (backlog == NULL)
            continue;
        add_span(retrying, (Span){TABLE_NAMES[RETRY], id, 0, last[RETRY], &backlog->figures->retrying});
        add_span(dead, (Span){TABLE_NAMES[DEAD], id, 0, last[DEAD], &backlog->figures->dead});
        for (size_t table = 0; table < EXCEPTION_TABLES; table++)
            add_span(recorded, (Span){TABLE_NAMES[table], id, backlog->figures->position,
                                      MIN(last[table], report->head), &backlog->recorded, backlog->recorded_seqs});
    }
    return count_spans(db, recorded, error) && count_spans(db, retrying, error) && count_spans(db, dead, error);
}

typedef struct {
    int64_t seq;
    int64_t created_at_us;
    size_t topic; /* an index, so that a filter is matched once for each distinct topic */
} Entry;

/* Log entries, each of which stands for `weight` of them. */
typedef struct {
    int64_t after, last;
    double weight;
    GArray *entries;
    GPtrArray *topics;
} Sample;

static void apply_filter(Backlog *backlog, const Filter *filter, const Sample *sample)
{
    RouteFigures *figures = backlog->figures;
    int64_t after = MAX(figures->position, filter->after_seq);
    if (after >= sample->last || filter->last_seq <= sample->after)
        return;
    g_autofree bool *takes = g_new(bool, sample->topics->len);
    for (size_t i = 0; i < sample->topics->len; i++) {
        const char *topic = sample->topics->pdata[i];
        takes[i] = topic != NULL && topic_matches_any(filter->patterns, topic);
    }
    for (size_t i = 0; i < sample->entries->len; i++) {
        const Entry *entry = &g_array_index(sample->entries, Entry, i);
        if (!takes[entry->topic] || entry->seq <= after || entry->seq > filter->last_seq)
            continue;
        backlog->taken += sample->weight;
        if (entry->created_at_us < figures->oldest_at_us &&
            !g_hash_table_contains(backlog->recorded_seqs, GSIZE_TO_POINTER(entry->seq)))
            figures->oldest_at_us = entry->created_at_us;
    }
}

/* Reads at most `limit` of the entries with after < seq <= last, once for all routes. */
static bool sample_log(Db *db, GArray *backlogs, int64_t after, int64_t last, int64_t limit, GError **error)
{
    int64_t length = MIN(last - after, limit);
    if (length <= 0)
        return true;
    g_autoptr(DbRows) rows = db_run(db, &ENTRIES, DB_ARGS(db_int(after), db_int(after + length)), error);
    if (rows == NULL)
        return false;

    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    g_autoptr(GPtrArray) topics = g_ptr_array_new();
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(topics, NULL); /* stands for every topic that is not valid */
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Bytes topic = db_rows_bytes(rows, row, 2);
        Entry entry = {db_rows_int(rows, row, 0), db_rows_int(rows, row, 1)};
        if (topic_is_valid(topic.data, topic.length) &&
            (entry.topic = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, topic.data))) == 0) {
            entry.topic = topics->len;
            g_ptr_array_add(topics, (char *)topic.data);
            g_hash_table_insert(indexes, (char *)topic.data, GSIZE_TO_POINTER(entry.topic));
        }
        g_array_append_val(entries, entry);
    }

    Sample sample = {after, after + length, (double)(last - after) / (double)length, entries, topics};
    for (size_t i = 0; i < backlogs->len; i++) {
        Backlog *backlog = &g_array_index(backlogs, Backlog, i);
        const GArray *filters = backlog->figures->route->filters;
        for (size_t j = 0; j < filters->len; j++)
            apply_filter(backlog, &g_array_index(filters, Filter, j), &sample);
        backlog->figures->backlog.estimated |= length < last - after && backlog->figures->position < last;
    }
    return true;
}

/* A sample starts at every lagging position, where that route's oldest message is, and at even steps in between. */
static bool count_log(Db *db, int64_t head, GArray *backlogs, GError **error)
{
    int64_t lowest = head;
    for (size_t i = 0; i < backlogs->len; i++)
        lowest = MIN(lowest, g_array_index(backlogs, Backlog, i).figures->position);
    int64_t exact_after = MAX(lowest, head - LOG_EXACT_ROWS);

    g_autoptr(GArray) cuts = numbers_new();
    for (int64_t step = 0; step <= STRATA; step++)
        numbers_add(cuts, lowest + (exact_after - lowest) * step / STRATA);
    for (size_t i = 0; i < backlogs->len; i++) {
        int64_t position = g_array_index(backlogs, Backlog, i).figures->position;
        if (position > lowest && position < exact_after)
            numbers_add(cuts, position);
    }
    numbers_sort(cuts);
    for (size_t i = 1; i < cuts->len; i++) {
        if (!sample_log(db, backlogs, numbers_at(cuts, i - 1), numbers_at(cuts, i), MAX(LOG_SAMPLE_ROWS / cuts->len, 1),
                        error))
            return false;
    }
    return sample_log(db, backlogs, exact_after, head, LOG_EXACT_ROWS, error);
}

static void backlog_clear(void *backlog)
{
    g_hash_table_unref(((Backlog *)backlog)->recorded_seqs);
}

bool report_count(Db *db, Report *report, GError **error)
{
    g_autoptr(GArray) backlogs = g_array_new(false, false, sizeof(Backlog));
    g_array_set_clear_func(backlogs, backlog_clear);
    for (size_t i = 0; i < report->routes->len; i++) {
        Backlog backlog = {&g_array_index(report->routes, RouteFigures, i),
                           .recorded_seqs = g_hash_table_new(NULL, NULL)};
        g_array_append_val(backlogs, backlog);
    }
    if (!count_exceptions(db, report, backlogs, error) || !count_log(db, report->head, backlogs, error))
        return false;
    for (size_t i = 0; i < backlogs->len; i++) {
        const Backlog *backlog = &g_array_index(backlogs, Backlog, i);
        RouteFigures *figures = backlog->figures;
        tally_add(&figures->backlog, MAX(backlog->taken - (double)backlog->recorded.count, 0),
                  backlog->recorded.estimated);
        if (figures->backlog.count == 0)
            figures->oldest_at_us = NEVER;
    }
    return true;
}
