/* Red line 5. */
#include <inttypes.h>

#include "db/plan.h"
#include "ops/doctor/exam.h"
#include "store/archive.h"
#include "store/hot_queries.h"
#include "store/inventory.h"
#include "store/log.h"

/* Below this, MySQL may rightly prefer to read or sort the rows. */
#define SMALL_TABLE_ROWS 1000
#define PLAN_FIX "compare the table's indexes with `outboxd init --print`; if they agree, run ANALYZE on it"

static bool check_indexes(Exam *exam, GError **error)
{
    g_autoptr(Shortfall) indexes = inventory_indexes(exam->db, NULL, error);
    if (indexes == NULL)
        return false;
    if (indexes->missing->len == 0)
        return exam_pass(exam, "all %zu indexes and primary keys are there", indexes->expected);
    g_autofree char *names = exam_list(indexes->missing);
    g_autoptr(GString) fix = g_string_new("drop what is left of them, and make them as `outboxd init --print` does");
    for (guint i = 0; i < indexes->repairs->len; i++)
        g_string_append_printf(fix, "%s %s;", i == 0 ? ":" : "", (const char *)indexes->repairs->pdata[i]);
    return exam_find(exam, VERDICT_FAIL, fix->str, "missing or unusable: %s", names);
}

/* Appends what the query does to the list of its verdict. */
static void judge_plan(const HotQuery *query, const Plan *plan, GPtrArray *lists[VERDICTS])
{
    const PlanRead *judged = NULL;
    for (guint i = 0; i < plan->reads->len; i++) {
        const PlanRead *read = &g_array_index(plan->reads, PlanRead, i);
        if (g_str_equal(read->table, query->table) && (judged == NULL || read->index == NULL))
            judged = read;
    }
    if (judged != NULL && judged->index != NULL && !plan->sorts)
        g_ptr_array_add(lists[VERDICT_PASS], g_strdup_printf("%s (%s)", query->name, judged->index));
    else if (judged == NULL || (judged->rows >= 0 && judged->rows < SMALL_TABLE_ROWS))
        g_ptr_array_add(lists[VERDICT_NOT_CHECKED], g_strdup(query->name));
    else
        g_ptr_array_add(lists[VERDICT_FAIL],
                        g_strdup_printf("the query for %s %s %s", query->name,
                                        judged->index == NULL ? "reads all of" : "sorts rows of", query->table));
}

static bool check_plans(Exam *exam, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GPtrArray) good = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) small = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) bad = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *lists[VERDICTS] = {[VERDICT_PASS] = good, [VERDICT_NOT_CHECKED] = small, [VERDICT_FAIL] = bad};
    for (const HotQuery *query = HOT_QUERIES; query->name != NULL; query++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Plan) plan = db_plan(exam->db, query->run, &failure);
        if (plan != NULL) {
            judge_plan(query, plan, lists);
            continue;
        }
        g_prefix_error(&failure, "the query for %s: ", query->name);
        exam_judge_error(exam, PLAN_FIX, failure);
        if (g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE))
            break;
    }
    for (guint i = 0; i < bad->len; i++)
        exam_find(exam, VERDICT_FAIL, PLAN_FIX, "%s", (const char *)bad->pdata[i]);
    g_autofree char *unjudged = exam_list(small);
    if (small->len > 0)
        exam_find(exam, VERDICT_NOT_CHECKED, "run doctor again once the tables have grown",
                  "with so few rows, the plans say nothing of: %s", unjudged);
    g_autofree char *indexed = exam_list(good);
    return good->len == 0 || exam_pass(exam, "found by index: %s", indexed);
}

static bool check_archival(Exam *exam, GError **error)
{
    RetentionConfig retention = {exam->config->retention.log_us, exam->config->retention.archive_us, NEVER, NEVER};
    if (exam->config->from_urls)
        return exam_find(exam, VERDICT_NOT_CHECKED, "pass the relay's config with --config",
                         "--db does not say what the retention is");
    if (retention.log_us == NEVER)
        return exam_find(exam, VERDICT_FAIL, "set retention.log; the default is 24h, and the archive keeps the rest",
                         "retention.log is forever, so nothing is archived");
    int64_t now_us = 0;
    int64_t old_to = 0;
    LeaseRow archiver;
    LeaseRow sequencer;
    ArchiveProgress due;
    if (!lease_clock(exam->db, &now_us, error))
        return false;
    int64_t then_us = now_us - exam->config->doctor.late_archival_us;
    if (!archive_preview(exam->db, &retention, then_us, &due, error) ||
        !lease_read(exam->db, LEASE_SEQUENCER, 0, &sequencer, error) ||
        !log_position_at(exam->db, then_us - retention.log_us, sequencer.position, &old_to, error) ||
        !lease_read(exam->db, LEASE_ARCHIVER, 0, &archiver, error))
        return false;
    g_autofree char *late = exam_duration(exam->config->doctor.late_archival_us);
    /* The entry at the lowest position stays, however old, until a moment after the next is delivered. */
    if (due.archived > 1 || due.deleted > 1)
        return exam_find(exam, VERDICT_FAIL, "run `outboxd archive`, and see the log of the archiver's holder",
                         "more than %s late: %" PRId64 " messages to archive, and %" PRId64 " to delete", late,
                         due.archived, due.deleted);
    if (old_to - archiver.position > 1)
        return exam_find(
            exam, VERDICT_FAIL, "resume, repair or drop the route that `outboxd status` shows to be behind",
            "more than %s late: %" PRId64 " messages that a route has not passed", late, old_to - archiver.position);
    return exam_pass(exam, "the log has %" PRId64 " messages, and archival is less than %s late",
                     MAX(sequencer.position - archiver.position, 0), late);
}

static const Check CHECKS[] = {
    {"indexes", "The indexes exist", SCOPE_DATABASE, check_indexes},
    {"plans", "The hot queries use them", SCOPE_DATABASE, check_plans},
    {"archival", "Archival keeps up", SCOPE_DATABASE, check_archival},
    {0},
};

const Group STORAGE_GROUP = {5, "storage", "The indexes exist and are used, and archival keeps up", CHECKS};
