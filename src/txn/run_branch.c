/* The work on a run's branches, by the crews' workers. */
#include <string.h>

#include "core/text.h"
#include "txn/run.h"

#define REASON_MAX_BYTES 1000

static size_t number_of(const Branch *branch)
{
    return (size_t)(branch - branch->run->branches);
}

static BranchName name_of(const Branch *branch)
{
    const Run *run = branch->run;
    return (BranchName){run->installation, run->record->attempt, number_of(branch), run->record->id};
}

static const Crews *crews_of(const Branch *branch)
{
    return &branch->run->coordinator->crews[branch->participant->index];
}

static void keep_first(char **kept, const char *text)
{
    if (*kept == NULL && text != NULL)
        *kept = text_clean(text, strlen(text), REASON_MAX_BYTES);
}

static void report_end(Branch *branch, bool surely, const char *why_not)
{
    keep_first(&branch->run->record->last_error, why_not);
    twophase_ended(&branch->run->machine, number_of(branch), surely);
}

static void end_now(void *data, Worker *worker)
{
    Branch *branch = data;
    Run *run = branch->run;
    g_autoptr(GError) error = NULL;
    bool ended = false;
    g_mutex_unlock(&run->coordinator->lock);
    if (branch->verdict != TXN_UNDECIDED)
        ended = link_end(worker_link(worker), name_of(branch), run->record->name, branch->verdict, &error);
    else
        link_hang_up(worker_link(worker));
    g_mutex_lock(&run->coordinator->lock);
    report_end(branch, ended, error != NULL ? error->message : NULL);
    run_advance(run);
}

static bool note_locks(void *data)
{
    Branch *branch = data;
    Run *run = branch->run;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->coordinator->lock);
    twophase_locked(&run->machine, number_of(branch));
    run_advance(run);
    return !run->deciding;
}

static void prepare_now(void *data, Worker *worker)
{
    Branch *branch = data;
    Run *run = branch->run;
    GMutex *lock = &run->coordinator->lock;
    bool in_database = branch->participant->callee == NULL;
    BranchWork work = {name_of(branch), run->plan,
                       &run->params,    run->started_us + run->coordinator->settings->timeout_us,
                       note_locks,      branch};
    g_autoptr(GError) error = NULL;
    g_mutex_unlock(lock);
    DbBranchFate fate = link_prepare(worker_link(worker), &work, &error);
    g_mutex_lock(lock);

    bool prepared = fate == DB_BRANCH_PREPARED;
    branch->fate = fate;
    branch->holder = prepared && in_database ? worker : NULL;
    branch->preparing = false;
    if (!prepared && !run->deciding)
        keep_first(&run->record->reason, error->message);
    if (!prepared && in_database && branch->told)
        report_end(branch, fate == DB_BRANCH_UNDONE, NULL);
    twophase_voted(&run->machine, number_of(branch), prepared);
    run_advance(run);

    if (prepared && in_database) {
        while (!branch->told)
            worker_wait(worker, NEVER);
        end_now(branch, worker);
    } else if (in_database) {
        g_mutex_unlock(lock);
        link_tidy_up(worker_link(worker));
        g_mutex_lock(lock);
    }
}

void branch_prepare(Branch *branch)
{
    branch->preparing = true;
    branch->prepare = (CrewJob){prepare_now, branch};
    crew_submit(crews_of(branch)->preparing, &branch->prepare);
}

void branch_end(Branch *branch, TxnState verdict)
{
    Run *run = branch->run;
    branch->told = true;
    branch->verdict = verdict;
    if (crew_withdraw(&branch->prepare)) {
        twophase_voted(&run->machine, number_of(branch), false);
        report_end(branch, true, NULL);
    } else if (run->plan != NULL && branch->participant->callee == NULL) {
        /* A connection that broke while it prepared is left to recovery: the server may not have noticed yet. */
        if (branch->holder != NULL)
            worker_wake(branch->holder);
        else if (!branch->preparing)
            report_end(branch, branch->fate == DB_BRANCH_UNDONE, NULL);
    } else if (branch->participant == NULL || verdict == TXN_UNDECIDED) {
        report_end(branch, false, NULL);
    } else {
        branch->end = (CrewJob){end_now, branch};
        crew_submit(crews_of(branch)->ending, &branch->end);
    }
}

/* Or the transactions of a participant that hangs would fill recovery, and keep all others waiting. */
void branch_give_up_waiting(Branch *branch)
{
    if (crew_withdraw(&branch->end)) {
        g_autofree char *why = g_strconcat(branch->participant->label, ": earlier calls have not been answered", NULL);
        report_end(branch, false, why);
    }
}
