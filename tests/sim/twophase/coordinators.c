#include "coordinators.h"

#define LOCK_POLL_US (2 * MILLISECOND)

Network network;

typedef struct {
    int process;
    bool over; /* done, or its process has crashed */
    Attempt *attempt;
    TwoPhase machine;
    int64_t deadline_us;
    bool cut_off; /* from the log */
} Run;

/* One step of a run, on its way there or back. */
typedef struct Errand {
    Timer timer;
    void (*next)(struct Errand *errand);
    Run *run;
    TwoPhaseStep step;
    bool succeeded;
    bool is_own; /* the log has this attempt under the id */
    TxnState logged;
} Errand;

static GPtrArray *runs;
static int errands;

static void advance(Run *run);

static void arrive(void *data)
{
    g_autofree Errand *errand = data;
    errands--;
    errand->next(errand);
}

static void post_in(const Errand *errand, void (*next)(Errand *), int64_t delay_us)
{
    Errand *copy = g_memdup2(errand, sizeof *errand);
    copy->timer = world_timer(arrive, copy);
    copy->next = next;
    errands++;
    timer_set_in(&copy->timer, delay_us);
}

static void post(const Errand *errand, void (*next)(Errand *))
{
    post_in(errand, next, between(100, chance(network.lateness) ? 8 * SECOND : 5 * MILLISECOND));
}

/* False if the process is gone, or will get the errand once it thaws. */
static bool reaches_process(const Errand *errand)
{
    int64_t frozen_us = network.frozen_until_us[errand->run->process] - world_now();
    if (frozen_us > 0 && !errand->run->over)
        post_in(errand, errand->next, frozen_us);
    return frozen_us <= 0 && !errand->run->over;
}

static void report(Errand *errand)
{
    if (!reaches_process(errand))
        return;
    TwoPhase *machine = &errand->run->machine;
    TwoPhaseStep step = errand->step;
    if (step.action == TWOPHASE_LOG && !errand->succeeded)
        twophase_turned_away(machine);
    else if (step.action == TWOPHASE_LOG && errand->is_own)
        twophase_logged(machine);
    else if (step.action == TWOPHASE_LOG)
        twophase_repeated(machine, errand->logged);
    else if (step.action == TWOPHASE_PREPARE)
        twophase_voted(machine, step.branch, errand->succeeded);
    else if (step.action == TWOPHASE_DECIDE)
        twophase_decided(machine, errand->succeeded && errand->is_own ? errand->logged : TXN_UNDECIDED);
    else if (step.action == TWOPHASE_END)
        twophase_ended(machine, step.branch, errand->succeeded);
    else
        twophase_closed(machine);
    advance(errand->run);
}

static void report_locks(Errand *errand)
{
    if (!reaches_process(errand))
        return;
    twophase_locked(&errand->run->machine, errand->step.branch);
    advance(errand->run);
}

/* Unless the sender has been told of a failure already. */
static void reply(Errand *errand, bool succeeded)
{
    bool awaited = errand->succeeded;
    errand->succeeded = succeeded;
    if (awaited)
        post(errand, report);
}

static TxnRecord *find(const Attempt *attempt)
{
    TxnRecord *found = NULL;
    REQUIRE(txn_log_find(network.log, attempt->id, &found, NULL), "bug: cannot read the log");
    return found;
}

static int64_t write_log(Attempt *attempt, TwoPhaseStep step)
{
    TxnRecord record = {attempt->id, attempt->number, "transfer", .participants = "",
                        .due_after_us = network.due_after_us};
    const TxnRecord *one[] = {&record};
    if (step.action == TWOPHASE_LOG)
        return txn_log_insert(network.log, one, 1, NULL);
    if (step.action == TWOPHASE_DECIDE)
        return txn_log_decide(network.log, one, 1, step.state, NULL, NULL);
    return step.finished ? txn_log_finish(network.log, one, 1, NULL)
                         : txn_log_postpone(network.log, &record, twophase_pause_us(0), false, NULL);
}

static void at_log(Errand *errand)
{
    Attempt *attempt = errand->run->attempt;
    bool up = !errand->run->cut_off && world_now() >= network.log_down_until_us;
    if (up) {
        REQUIRE(write_log(attempt, errand->step) >= 0, "bug: cannot write the log");
        g_autoptr(TxnRecord) found = find(attempt);
        errand->is_own = found != NULL && found->attempt == attempt->number;
        errand->logged = found != NULL ? found->state : TXN_UNDECIDED;
    }
    reply(errand, up);
}

static void at_prepare(Errand *errand)
{
    reply(errand, branch_prepare(errand->run->attempt, errand->step.branch));
}

static void at_lock(Errand *errand)
{
    Attempt *attempt = errand->run->attempt;
    size_t branch = errand->step.branch;
    bool locked = branch_lock(attempt, branch);
    if (!locked && world_now() < errand->run->deadline_us) {
        post_in(errand, at_lock, LOCK_POLL_US);
    } else if (!locked || chance(network.refusals)) {
        branch_undo(attempt, branch);
        reply(errand, false);
    } else {
        post(errand, report_locks);
        post(errand, at_prepare);
    }
}

static void at_end(Errand *errand)
{
    bool decided = errand->step.state != TXN_UNDECIDED;
    if (decided)
        branch_finish(errand->run->attempt, errand->step.branch, errand->step.state);
    reply(errand, decided);
}

/* A request that seems to have failed may still take effect, before or after its sender hears of that. */
static void request(Run *run, TwoPhaseStep step)
{
    Errand errand = {.run = run, .step = step, .succeeded = !chance(network.loss)};
    if (!errand.succeeded)
        post(&errand, report);
    if (errand.succeeded || chance(0.5))
        post(&errand, step.action == TWOPHASE_PREPARE ? at_lock : step.action == TWOPHASE_END ? at_end : at_log);
}

static void advance(Run *run)
{
    for (TwoPhaseStep step; !run->over && (step = twophase_next(&run->machine)).action != TWOPHASE_WAIT;) {
        trace("process %d, %s/%ld: action %u, branch %zu, %s", run->process, run->attempt->id, run->attempt->number,
              step.action, step.branch, txn_state_name(step.state));
        if (step.action == TWOPHASE_ANSWER)
            network.told(run->attempt, step.state, step.finished);
        else if (step.action == TWOPHASE_DONE)
            run->over = true;
        else
            request(run, step);
    }
}

static void start_run(int process, Attempt *attempt, TwoPhase machine)
{
    Run *run = g_new(Run, 1);
    *run = (Run){process, false, attempt, machine, world_now() + TIMEOUT_US, chance(network.loss)};
    g_ptr_array_add(runs, run);
    advance(run);
}

static bool is_running(int process, const Attempt *attempt)
{
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        if (!run->over && run->process == process && run->attempt == attempt)
            return true;
    }
    return false;
}

void coordinator_call(int process, int id)
{
    start_run(process, attempt_new(id), twophase_begin(BRANCHES, DATABASE_BRANCHES, world_now() + TIMEOUT_US));
}

void coordinator_tick(int process)
{
    for (guint i = 0; i < runs->len; i++) {
        Run *run = runs->pdata[i];
        if (run->process == process && !run->over) {
            twophase_tick(&run->machine, world_now());
            advance(run);
        }
    }
}

void coordinator_recover(int process)
{
    g_autoptr(GPtrArray) due = txn_log_unfinished(network.log, true, TXN_BATCH_ROWS, NULL);
    for (guint i = 0; i < due->len; i++) {
        const TxnRecord *record = due->pdata[i];
        Attempt *attempt = attempt_numbered(record->attempt);
        if (!is_running(process, attempt))
            start_run(process, attempt, twophase_recover(BRANCHES, record->state, world_now()));
    }
}

static void judge_orphan(Errand *errand)
{
    g_autoptr(TxnRecord) record = find(errand->run->attempt);
    bool logged = record != NULL && record->attempt == errand->run->attempt->number;
    errand->step.state = twophase_judge_orphan(logged, logged ? record->state : TXN_UNDECIDED);
    if (!logged || record->finished_at_us != 0 || chance(0.1))
        post(errand, at_end);
}

void coordinator_sweep(int process)
{
    Attempt *attempt = NULL;
    for (int64_t number = 0; (attempt = attempt_numbered(number)) != NULL; number++) {
        for (size_t branch = 0; branch < DATABASE_BRANCHES; branch++) {
            if (attempt->branches[branch] != BRANCH_PREPARED)
                continue;
            Run *run = g_memdup2(&(Run){process, true, attempt}, sizeof *run);
            g_ptr_array_add(runs, run);
            post(&(Errand){.run = run, .step = {TWOPHASE_END, branch}}, judge_orphan);
        }
    }
}

void coordinator_crash(int process)
{
    trace("process %d crashes", process);
    for (guint i = 0; i < runs->len; i++)
        ((Run *)runs->pdata[i])->over |= ((Run *)runs->pdata[i])->process == process;
}

void coordinators_begin(void)
{
    runs = g_ptr_array_new_with_free_func(g_free);
}

bool coordinators_are_idle(void)
{
    bool idle = errands == 0;
    for (guint i = 0; i < runs->len; i++)
        idle &= ((Run *)runs->pdata[i])->over;
    return idle;
}

void coordinators_end(void)
{
    g_ptr_array_unref(runs);
}
