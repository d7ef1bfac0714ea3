#include "txn/link.h"

#include <string.h>

#include "core/error.h"
#include "db/script.h"

#define CHECK_EVERY_US (10 * SECOND)

struct Link {
    const Participant *participant;
    Db *db;
    HttpCaller *caller;
    GError *defect; /* why it has neither */
    bool untidy;
};

Link *link_new(const Participant *participant, int64_t timeout_us)
{
    Link *link = g_new0(Link, 1);
    link->participant = participant;
    if (participant->callee != NULL)
        link->caller = http_caller_new();
    else
        link->db = db_new_for_branches(participant->url, timeout_us, &link->defect);
    return link;
}

void link_free(Link *link)
{
    g_clear_pointer(&link->caller, http_caller_free);
    g_clear_error(&link->defect);
    db_free(link->db);
    g_free(link);
}

static bool is_usable(const Link *link, GError **error)
{
    if (link->defect != NULL)
        g_propagate_error(error, g_error_copy(link->defect));
    return link->defect == NULL;
}

static bool labelled(const Link *link, bool succeeded, GError **error)
{
    if (!succeeded)
        g_prefix_error(error, "%s: ", link->participant->label);
    return succeeded;
}

/* Names and ids need no escaping. params may be NULL. */
static bool call(Link *link, const char *action, BranchName name, const char *definition, const char *params,
                 GError **error)
{
    char branch[BRANCH_NAME_SIZE];
    branch_name_format(name, branch);
    g_autofree char *call_id = g_strdup_printf("%.*s%s", (int)(strlen(branch) - strlen(name.id)), branch, action);
    g_autofree char *body =
        g_strdup_printf("{\"action\":\"%s\",\"branch\":\"%s\",\"id\":\"%s\",\"name\":\"%s\"%s%s}", action, branch,
                        name.id, definition, params != NULL ? ",\"params\":" : "", params != NULL ? params : "");
    g_auto(CalleeAnswer) answer = callee_call(link->participant->callee, link->caller, call_id, body);
    return answer.success || outbox_fail(error, OUTBOX_ERROR_FAILED, "%s", answer.description);
}

bool link_check(Link *link, GError **error)
{
    const GPtrArray *programs = link->participant->programs;
    bool fit = is_usable(link, error) && db_branch_check(link->db, error);
    for (guint i = 0; fit && i < programs->len; i++)
        fit = program_check_tables(programs->pdata[i], link->db, error) &&
              program_check(programs->pdata[i], link->db, error);
    return labelled(link, fit, error);
}

typedef struct {
    const BranchWork *work;
    bool locked;
} Attempt;

static bool run_statements(Db *db, void *data, GError **error)
{
    Attempt *attempt = data;
    const BranchWork *work = attempt->work;
    if (!program_run(work->plan->programs[work->name.number], db, &work->params, 1, error))
        return false;
    attempt->locked = true;
    return work->locked(work->data) || outbox_fail(error, OUTBOX_ERROR_FAILED, "the transaction has been aborted");
}

static bool is_fit_for(Link *link, const Plan *plan, size_t branch, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us < plan->check_at_us[branch])
        return true;
    if (!db_branch_check(link->db, error) || !program_check_tables(plan->programs[branch], link->db, error))
        return false;
    plan->check_at_us[branch] = now_us + CHECK_EVERY_US;
    return true;
}

/* The loser of a deadlock within one database tries again, since an abort is final for the caller's id. */
static DbBranchFate prepare_in_database(Link *link, const BranchWork *work, GError **error)
{
    if (!is_usable(link, error) || !is_fit_for(link, work->plan, work->name.number, error))
        return DB_BRANCH_UNDONE;
    char name[BRANCH_NAME_SIZE];
    branch_name_format(work->name, name);
    bool awaited = work->name.number + 1 < work->plan->databases;
    for (;;) {
        Attempt attempt = {work};
        int64_t deadlocks = db_deadlock_count(link->db);
        g_autoptr(GError) failure = NULL;
        DbBranchFate fate =
            db_branch_prepare(link->db, name, work->deadline_us, awaited, run_statements, &attempt, &failure);
        if (fate == DB_BRANCH_PREPARED)
            return fate;
        if (attempt.locked || db_deadlock_count(link->db) == deadlocks || g_get_monotonic_time() >= work->deadline_us) {
            link->untidy = g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE);
            g_propagate_error(error, g_steal_pointer(&failure));
            return fate;
        }
    }
}

DbBranchFate link_prepare(Link *link, const BranchWork *work, GError **error)
{
    DbBranchFate fate = DB_BRANCH_UNKNOWN;
    if (link->caller == NULL)
        fate = prepare_in_database(link, work, error);
    else if (call(link, "prepare", work->name, work->plan->name, work->params->payload.data, error))
        fate = DB_BRANCH_PREPARED;
    labelled(link, fate == DB_BRANCH_PREPARED, error);
    return fate;
}

void link_tidy_up(Link *link)
{
    if (link->untidy)
        db_abandon_script(link->db);
    link->untidy = false;
}

bool link_end(Link *link, BranchName name, const char *definition, TxnState verdict, GError **error)
{
    g_assert(verdict != TXN_UNDECIDED);
    bool commit = verdict == TXN_COMMITTED;
    if (link->caller != NULL)
        return labelled(link, call(link, commit ? "commit" : "abort", name, definition, NULL, error), error);
    char text[BRANCH_NAME_SIZE];
    branch_name_format(name, text);
    return labelled(link, is_usable(link, error) && db_branch_end(link->db, text, commit, error), error);
}

GPtrArray *link_list(Link *link, GError **error)
{
    GPtrArray *names = is_usable(link, error) ? db_branch_list(link->db, error) : NULL;
    labelled(link, names != NULL, error);
    return names;
}

void link_hang_up(Link *link)
{
    if (link->db != NULL)
        db_hang_up(link->db);
}

void link_interrupt(Link *link)
{
    if (link->caller != NULL)
        http_caller_cancel(link->caller);
    if (link->db != NULL)
        db_interrupt(link->db);
}
