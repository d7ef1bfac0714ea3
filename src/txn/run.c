/* Does what the state machine asks for. */
#include "txn/run.h"

#include <string.h>

#include "core/error.h"

static Run *run_new(Coordinator *coordinator, TxnRecord *record, const Participant *const *participants, size_t count)
{
    Run *run = g_malloc0(sizeof *run + count * sizeof(Branch));
    run->coordinator = coordinator;
    run->record = record;
    run->started_us = g_get_monotonic_time();
    run->count = count;
    for (size_t i = 0; i < count; i++)
        run->branches[i] = (Branch){run, participants[i]};
    run->place.data = run;
    if (coordinator->runs.length == 0)
        g_cond_broadcast(&coordinator->changed);
    g_queue_push_tail_link(&coordinator->runs, &run->place);
    g_hash_table_add(coordinator->attempts, GSIZE_TO_POINTER(record->attempt));
    return run;
}

static void run_free(Run *run)
{
    Coordinator *coordinator = run->coordinator;
    g_queue_unlink(&coordinator->runs, &run->place);
    g_hash_table_remove(coordinator->attempts, GSIZE_TO_POINTER(run->record->attempt));
    coordinator->recovering -= run->plan == NULL;
    coordinator->pending_bytes -= (int64_t)run->params.payload.length;
    g_clear_pointer(&run->found, txn_record_free);
    txn_record_free(run->record);
    g_clear_error(&run->failure);
    g_free((char *)run->params.payload.data);
    g_free(run);
}

void run_begin(Coordinator *coordinator, TxnRecord *record, const Plan *plan, Message params, TxnDone done, void *data)
{
    Run *run = run_new(coordinator, record, plan->participants, plan->count);
    run->machine = twophase_begin(plan->count, plan->databases, run->started_us + coordinator->settings->timeout_us);
    run->plan = plan;
    run->params = params;
    run->done = done;
    run->data = data;
    coordinator->pending++;
    coordinator->pending_bytes += (int64_t)params.payload.length;
    run_advance(run);
}

void run_recover(Coordinator *coordinator, TxnRecord *record, int64_t installation)
{
    const Participant *participants[TWOPHASE_MAX_BRANCHES];
    g_autoptr(GError) missing = NULL;
    size_t count = participants_of(coordinator->participants, record, participants, &missing);
    g_free(record->last_error);
    record->last_error = missing != NULL ? g_strdup(missing->message) : NULL;
    Run *run = run_new(coordinator, record, participants, count);
    run->machine = twophase_recover(count, record->state, run->started_us);
    run->installation = installation;
    coordinator->recovering++;
    run_advance(run);
}

static void answer(Run *run, TwoPhaseStep step)
{
    run->coordinator->pending--;
    if (step.state != TXN_UNDECIDED) {
        run->done(run->record, step.finished || run->record->finished_at_us > 0, NULL, run->data);
    } else if (g_error_matches(run->failure, OUTBOX_ERROR, OUTBOX_ERROR_STALE)) {
        run->done(NULL, false, run->failure, run->data);
    } else {
        const char *cause = run->failure != NULL ? run->failure->message : "the log has no decision yet";
        g_autoptr(GError) error =
            g_error_new(DB_ERROR, DB_ERROR_UNAVAILABLE, "the outcome is not known: %.*s\nhint: repeat the same call",
                        (int)strcspn(cause, "\n"), cause);
        run->done(NULL, false, error, run->data);
    }
}

static char *explain_timeout(const Run *run)
{
    if (run->plan == NULL)
        return g_strdup("its coordinator did not decide in time");
    for (const Branch *branch = run->branches; branch < run->branches + run->count; branch++) {
        if (branch->fate != DB_BRANCH_PREPARED)
            return g_strconcat(branch->participant->label, ": it did not prepare within transactions.timeout", NULL);
    }
    g_assert_not_reached();
}

static void decide(Run *run, TwoPhaseStep step)
{
    if (step.state == TXN_ABORTED && run->record->reason == NULL)
        run->record->reason = explain_timeout(run);
    run->deciding = true;
    run_write(run, step);
}

void run_advance(Run *run)
{
    for (;;) {
        TwoPhaseStep step = twophase_next(&run->machine);
        switch (step.action) {
        case TWOPHASE_WAIT:
            return;
        case TWOPHASE_LOG:
        case TWOPHASE_CLOSE:
            run_write(run, step);
            break;
        case TWOPHASE_PREPARE:
            branch_prepare(&run->branches[step.branch]);
            break;
        case TWOPHASE_DECIDE:
            decide(run, step);
            break;
        case TWOPHASE_END:
            branch_end(&run->branches[step.branch], step.state);
            break;
        case TWOPHASE_ANSWER:
            answer(run, step);
            break;
        case TWOPHASE_DONE:
            run_free(run);
            return;
        }
    }
}

void run_tick(Run *run, int64_t now_us)
{
    twophase_tick(&run->machine, now_us);
    for (size_t i = 0; twophase_is_overdue(&run->machine) && i < run->count; i++)
        branch_give_up_waiting(&run->branches[i]);
    run_advance(run);
}
