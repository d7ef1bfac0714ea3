#include "ops/doctor/reconcile.h"

#include <string.h>

#include "alert/reconcile.h"
#include "core/timestamp.h"

static bool judge(Exam *exam, Db *users_db, const ReconcileConfig *config)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Reconciliation) found = reconcile_run(exam->db, users_db, config, &exam->config->retention, &error);
    db_set_timeout(exam->db, EXAM_TIMEOUT_US);
    if (g_error_matches(error, DB_ERROR, DB_ERROR_REFUSED))
        return exam_find(exam, VERDICT_NOT_CHECKED, "grant the account SELECT on the tables that the query reads",
                         "%.*s", (int)strcspn(error->message, "\n"), error->message);
    if (found == NULL)
        return exam_judge_error(exam, "correct the query; if it is slow, index its time column or raise timeout",
                                error);

    g_autofree char *time = timestamp_format(found->since_us - found->since_us % SECOND);
    g_autofree char *since = found->since_us > 0 ? g_strconcat(" since ", time, NULL) : g_strdup("");
    g_autofree char *keys = exam_list(found->missing);
    if (found->missing->len > 0)
        return exam_find(
            exam, VERDICT_FAIL,
            "write the message in the row's own transaction, and enqueue the lost ones with `outboxd send`",
            "no message for %u of %zu rows%s: %s", found->missing->len, found->rows, since, keys);
    if (found->doubt != NULL)
        return exam_find(exam, VERDICT_NOT_CHECKED, found->remedy, "%s", found->doubt);
    if (found->rows == 0)
        return exam_find(exam, VERDICT_NOT_CHECKED, "if there are such rows, check how the query compares their times",
                         "the query names no row%s", since);
    return exam_pass(exam, "a message for each of %zu rows%s", found->rows, since);
}

bool reconcile_judge(Exam *exam, GError **error)
{
    g_autoptr(Db) users_db = NULL;
    for (guint i = 0; i < exam->config->reconciles->len; i++) {
        const ReconcileConfig *config = exam->config->reconciles->pdata[i];
        if (!g_str_equal(config->database, exam->database->name))
            continue;
        exam->subject = config->name;
        if (users_db == NULL && (users_db = exam_open_for_users(exam, error)) == NULL)
            return false;
        judge(exam, users_db, config);
    }
    return users_db != NULL || exam_find(exam, VERDICT_NOT_CHECKED,
                                         "under `reconcile`, add a query for the rows that should have a message",
                                         "the config has no reconcile query for this database");
}
