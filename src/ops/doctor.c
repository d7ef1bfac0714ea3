#include "ops/doctor.h"

#include "ops/databases.h"
#include "ops/doctor/exam.h"
#include "ops/doctor/probe.h"

static const Group *const GROUPS[] = {&TRANSACTIONS_GROUP, &RETRIES_GROUP, &CONSUMERS_GROUP, &INSTANCES_GROUP,
                                      &STORAGE_GROUP,      &ALERTS_GROUP,  &SERVER_GROUP};

static Verdict run_check(Exam exam)
{
    g_autoptr(GError) error = NULL;
    if (!exam.check->run(&exam, &error))
        exam_find_error(&exam, VERDICT_NOT_CHECKED, "clear this error, and run doctor again", error);
    return exam.last;
}

/* Returns the worst verdict that a check ended on. With `obstacle`, it only says that they were not run. */
static Verdict run_scope(Exam exam, Scope scope, const char *fix, const char *obstacle)
{
    Verdict worst = VERDICT_PASS;
    for (size_t i = 0; i < G_N_ELEMENTS(GROUPS); i++) {
        exam.group = GROUPS[i];
        for (exam.check = exam.group->checks; exam.check->name != NULL; exam.check++) {
            if (exam.check->scope != scope)
                continue;
            if (obstacle != NULL) {
                exam_find(&exam, VERDICT_NOT_CHECKED, fix, "%s", obstacle);
                continue;
            }
            Verdict verdict = run_check(exam);
            worst = MAX(worst, verdict);
        }
    }
    return worst;
}

static bool examine_database(Db *db, const DatabaseConfig *database, Result *entry, const void *data,
                             G_GNUC_UNUSED GError **error)
{
    Exam exam = *(const Exam *)data;
    exam.db = db;
    exam.database = database;
    exam.findings = result_set_list(entry, "findings");
    bool open = run_scope(exam, SCOPE_GATE, NULL, NULL) == VERDICT_PASS;
    db_set_timeout(db, EXAM_TIMEOUT_US);
    run_scope(exam, SCOPE_DATABASE, "see schema_version", open ? NULL : "the database cannot be used");
    return true;
}

static void examine_config(Exam exam)
{
    const char *fix = "pass the relay's config with --config";
    const char *obstacle = exam.config->from_urls ? "--db gives no config to judge" : NULL;
    run_scope(exam, SCOPE_CONFIG, fix, obstacle);
    if (exam.config->routes->len == 0)
        run_scope(exam, SCOPE_ROUTE, fix, obstacle != NULL ? obstacle : "the config has no routes");
    for (guint i = 0; i < exam.config->routes->len; i++) {
        exam.route = exam.config->routes->pdata[i];
        run_scope(exam, SCOPE_ROUTE, NULL, NULL);
    }
}

static Verdict verdict_of(const Result *finding)
{
    Verdict verdict = VERDICT_PASS;
    while (!g_str_equal(VERDICT_NAMES[verdict], result_get_text(finding, "status")))
        verdict++;
    return verdict;
}

/* Copies the group's findings in the order of its checks, counts them, and returns the worst. */
static Verdict gather(const Group *group, const Result *found, Result *findings, int64_t counts[VERDICTS])
{
    Verdict worst = VERDICT_PASS;
    for (const Check *check = group->checks; check->name != NULL; check++) {
        for (size_t i = 0; i < json_object_array_length(found); i++) {
            Result *finding = json_object_array_get_idx(found, i);
            if (!g_str_equal(result_get_text(finding, "check"), check->name))
                continue;
            json_object_array_add(findings, json_object_get(finding));
            Verdict verdict = verdict_of(finding);
            counts[verdict]++;
            worst = MAX(worst, verdict);
        }
    }
    return worst;
}

static Result *sum_up(const Result *found, bool strict)
{
    Result *report = json_object_new_object();
    result_set_bool(report, "ok", false);
    Result *totals = json_object_new_object();
    json_object_object_add(report, "counts", totals);
    Result *groups = result_set_list(report, "groups");
    Result *findings = result_set_list(report, "findings");
    int64_t counts[VERDICTS] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(GROUPS); i++) {
        Result *group = result_add_object(groups);
        json_object_object_add(group, "line", GROUPS[i]->line > 0 ? json_object_new_int(GROUPS[i]->line) : NULL);
        result_set_text(group, "group", GROUPS[i]->name);
        result_set_text(group, "title", GROUPS[i]->title);
        result_set_text(group, "status", VERDICT_NAMES[gather(GROUPS[i], found, findings, counts)]);
    }
    for (Verdict verdict = 0; verdict < VERDICTS; verdict++)
        result_set_int(totals, VERDICT_NAMES[verdict], counts[verdict]);
    result_set_bool(report, "ok", counts[VERDICT_FAIL] == 0 && !(strict && counts[VERDICT_WARN] > 0));
    return report;
}

Result *doctor_report(const Config *config, const DoctorRequest *request, GError **error)
{
    if (!probe_check_request(config, request, error))
        return NULL;
    Exam exam = {config, request};
    g_autoptr(Result) all = databases_each(config, NULL, DB_OPEN_EXISTING, examine_database, &exam, error);
    if (all == NULL)
        return NULL;
    databases_gather(all, "findings");
    exam.findings = json_object_object_get(all, "findings");
    examine_config(exam);
    return sum_up(exam.findings, request->strict);
}
