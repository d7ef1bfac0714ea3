#include "db/plan.h"

#include <string.h>

#include "db/driver.h"
#include "db/rows.h"

static void read_clear(void *data)
{
    const PlanRead *read = data;
    g_free(read->table);
    g_free(read->index);
}

void plan_free(Plan *plan)
{
    g_array_unref(plan->reads);
    g_free(plan);
}

static void add_read(Plan *plan, const char *table, const char *index, int64_t rows)
{
    PlanRead read = {g_strdup(table), g_strdup(index), rows};
    g_array_append_val(plan->reads, read);
}

/* The groups of the pattern in the line, from 1, or NULL. */
static char **groups_of(const char *pattern, const char *line)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, line, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

/* With sequential scans off, it may walk a whole index instead. Only a condition on the next line narrows the walk. */
static void read_postgres_line(Plan *plan, const DbRows *rows, size_t row)
{
    const char *line = db_rows_text(rows, row, 0);
    plan->sorts |= strstr(line, "Sort Key:") != NULL;
    g_auto(GStrv) scan = groups_of("Scan(?: Backward)?(?: using (\\S+))? on (\\S+)", line);
    bool narrowed = row + 1 < db_rows_count(rows) && strstr(db_rows_text(rows, row + 1, 0), "Index Cond:") != NULL;
    if (scan != NULL)
        add_read(plan, scan[2], narrowed ? scan[1] : NULL, -1);
}

/* MySQL has the columns `partitions` and `filtered`, which MariaDB lacks. */
static void read_mysql_line(Plan *plan, const DbRows *rows, size_t row)
{
    enum {
        TABLE = 2,
        TYPE,
        KEY = 5,
        ROWS = 8,
        MARIADB_COLUMNS = 10
    };
    size_t shift = rows->columns > MARIADB_COLUMNS;
    const char *type = db_rows_text(rows, row, TYPE + shift);
    const char *extra = db_rows_text(rows, row, rows->columns - 1);
    if (type == NULL || db_rows_is_null(rows, row, TABLE))
        return;
    plan->sorts |= extra != NULL && strstr(extra, "Using filesort") != NULL;
    add_read(plan, db_rows_text(rows, row, TABLE),
             g_str_equal(type, "index") ? NULL : db_rows_text(rows, row, KEY + shift),
             db_rows_int(rows, row, ROWS + shift));
}

/* An automatic index is built from every row, each time. */
static void read_sqlite_line(Plan *plan, const DbRows *rows, size_t row)
{
    const char *line = db_rows_text(rows, row, rows->columns - 1);
    plan->sorts |= g_str_has_prefix(line, "USE TEMP B-TREE") && g_str_has_suffix(line, "ORDER BY");
    g_auto(GStrv) search =
        groups_of("^SEARCH (\\S+) USING (?|(?:COVERING )?INDEX (\\S+)|(?:INTEGER )?(PRIMARY KEY))", line);
    g_auto(GStrv) scan = groups_of("^(?:SCAN|SEARCH) (\\S+)", line);
    if (scan != NULL)
        add_read(plan, scan[1], search != NULL ? search[2] : NULL, -1);
}

static const struct {
    const char *prefix;
    void (*read_line)(Plan *plan, const DbRows *rows, size_t row);
} EXPLAINERS[] = {
    [DB_POSTGRES] = {"EXPLAIN (COSTS OFF) ", read_postgres_line},
    [DB_MYSQL] = {"EXPLAIN FORMAT=TRADITIONAL ", read_mysql_line},
    [DB_SQLITE] = {"EXPLAIN QUERY PLAN ", read_sqlite_line},
};

struct Explanation {
    DbRows *rows;
    GError *failure;
};

DbRows *db_explain_instead(Db *db, const DbStatement *statement, GError **error)
{
    Explanation *explanation = db->explanation;
    if (explanation->rows == NULL && explanation->failure == NULL) {
        DbStatement explain = *statement;
        g_autofree char *sql = explain.sql = g_strconcat(EXPLAINERS[db_traits(db)->dialect].prefix, explain.sql, NULL);
        explanation->rows = db_run_statement(db, &explain, &explanation->failure);
    }
    db_fail(error, DB_ERROR_FAILED, "the statement was only explained", NULL);
    return NULL;
}

Plan *db_plan(Db *db, void (*work)(Db *db, GError **error), GError **error)
{
    Explanation explanation = {0};
    g_autoptr(GError) expected = NULL;
    db->explanation = &explanation;
    work(db, &expected);
    db->explanation = NULL;
    g_autoptr(DbRows) rows = explanation.rows;
    if (rows == NULL) {
        g_propagate_error(error, explanation.failure);
        return NULL;
    }
    Plan *plan = g_new0(Plan, 1);
    plan->reads = g_array_new(false, false, sizeof(PlanRead));
    g_array_set_clear_func(plan->reads, read_clear);
    for (size_t row = 0; row < db_rows_count(rows); row++)
        EXPLAINERS[db_traits(db)->dialect].read_line(plan, rows, row);
    return plan;
}
