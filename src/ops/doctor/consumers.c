/* Red line 3. */
#include "apply/program.h"
#include "ops/doctor/probe.h"
#include "ops/doctor/retries.h"
#include "store/inventory.h"

static bool judge_sql_route(Exam *exam, Db *users_db, const Shortfall *keys)
{
    if (keys->missing->len > 0)
        return exam_find(exam, VERDICT_FAIL,
                         keys->repairs->len > 0 ? keys->repairs->pdata[0] : "make it as `outboxd init --print` shows",
                         "outbox_inbox is missing or has no primary key, so a repeat would not be noticed");
    g_autoptr(GError) error = NULL;
    g_autoptr(Program) program = program_new(db_traits(users_db)->dialect, exam->route->sql->statements, &error);
    if (program == NULL || !program_check_tables(program, users_db, &error) ||
        !program_check(program, users_db, &error))
        return exam_judge_error(exam, "correct the route's statements, or make the tables that they name", error);
    return exam_pass(exam, "outbox_inbox has its primary key, and the server takes the statements that commit with it");
}

static bool check_inbox(Exam *exam, GError **error)
{
    g_autoptr(Shortfall) keys = NULL;
    g_autoptr(Db) users_db = NULL;
    for (guint i = 0; i < exam->config->routes->len; i++) {
        exam->route = exam->config->routes->pdata[i];
        if (exam->route->sql == NULL || !g_str_equal(exam->route->sql->database, exam->database->name))
            continue;
        if (keys == NULL && ((keys = inventory_indexes(exam->db, "outbox_inbox", error)) == NULL ||
                             (users_db = exam_open_for_users(exam, error)) == NULL))
            return false;
        judge_sql_route(exam, users_db, keys);
    }
    return true;
}

/* A rewind need not be counted: one that goes back further than the inbox is refused. */
static bool check_inbox_retention(Exam *exam, G_GNUC_UNUSED GError **error)
{
    const RetentionConfig *retention = &exam->config->retention;
    if (retention->inbox_us == NEVER)
        return exam->route->sql == NULL || exam_pass(exam, "retention.inbox is forever");
    int64_t repeats_us = retention->dead_us == NEVER ? NEVER : retries_span_us(exam->route) + retention->dead_us;
    g_autofree char *kept = exam_duration(retention->inbox_us);
    g_autofree char *repeats = exam_duration(repeats_us);
    /* Another kind of consumer may not use the inbox at all. */
    Verdict if_shorter = exam->route->sql != NULL ? VERDICT_FAIL : VERDICT_WARN;
    return exam_find(exam, retention->inbox_us > repeats_us ? VERDICT_PASS : if_shorter,
                     "set retention.inbox to forever, or to more than the retries and retention.dead together",
                     "the inbox keeps a row for %s; the time in which a retry or a replay can repeat it is %s", kept,
                     repeats);
}

static bool check_outside_consumer(Exam *exam, G_GNUC_UNUSED GError **error)
{
    return exam->route->sql != NULL ||
           exam_find(exam, VERDICT_NOT_CHECKED,
                     "have the consumer record each idempotency key in the transaction of its effect, and test that",
                     "outboxd cannot see what this route's consumer does with a repeat");
}

static const Check CHECKS[] = {
    {"inbox", "A sql route takes effect once, through the inbox", SCOPE_DATABASE, check_inbox},
    {"inbox_retention", "The inbox is kept longer than anything can be replayed", SCOPE_ROUTE, check_inbox_retention},
    {"probe", "An HTTP consumer acknowledges a repeat", SCOPE_ROUTE, probe_route},
    {"outside_consumer", "A consumer outside outboxd applies a repeat once", SCOPE_ROUTE, check_outside_consumer},
    {0},
};

const Group CONSUMERS_GROUP = {3, "consumers", "Consumers are idempotent", CHECKS};
