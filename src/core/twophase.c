#include "core/twophase.h"

#include <glib.h>

#define SHORTEST_PAUSE_US (250 * MILLISECOND)
#define LONGEST_PAUSE_US (15 * SECOND)

const char *txn_state_name(TxnState state)
{
    return state == TXN_COMMITTED ? "committed" : state == TXN_ABORTED ? "aborted" : "undecided";
}

static uint32_t only(size_t branch)
{
    return UINT32_C(1) << branch;
}

static uint32_t before(size_t branch)
{
    return only(branch) - 1;
}

TwoPhase twophase_begin(size_t branches, size_t in_turn, int64_t deadline_us)
{
    g_assert(branches <= TWOPHASE_MAX_BRANCHES && in_turn <= branches);
    return (TwoPhase){PHASE_LOGGING, deadline_us, .all = before(branches), .in_turn = before(in_turn)};
}

TwoPhase twophase_recover(size_t branches, TxnState logged, int64_t deadline_us)
{
    TwoPhase machine = twophase_begin(branches, 0, deadline_us);
    machine.asked = machine.voted = machine.all;
    machine.recovering = machine.answered = true;
    machine.wish = TXN_ABORTED;
    machine.decision = machine.verdict = logged;
    machine.phase = logged == TXN_UNDECIDED ? PHASE_DECIDING : PHASE_ENDING;
    return machine;
}

void twophase_tick(TwoPhase *machine, int64_t now_us)
{
    machine->now_us = MAX(machine->now_us, now_us);
    machine->until_tick = false;
}

bool twophase_is_overdue(const TwoPhase *machine)
{
    return machine->now_us >= machine->deadline_us + TWOPHASE_GRACE_US;
}

void twophase_logged(TwoPhase *machine)
{
    machine->writing = machine->repeating = false;
    machine->phase = PHASE_PREPARING;
}

/* The other attempt decides, or else recovery does. */
void twophase_repeated(TwoPhase *machine, TxnState logged)
{
    machine->writing = false;
    machine->repeating = true;
    machine->decision = logged;
    machine->until_tick = true;
    if (logged != TXN_UNDECIDED || twophase_is_overdue(machine))
        machine->phase = PHASE_OVER;
}

void twophase_turned_away(TwoPhase *machine)
{
    machine->writing = false;
    machine->phase = PHASE_OVER;
}

void twophase_locked(TwoPhase *machine, size_t branch)
{
    machine->locked |= only(branch);
}

void twophase_voted(TwoPhase *machine, size_t branch, bool prepared)
{
    machine->voted |= only(branch);
    if (prepared) {
        machine->locked |= only(branch);
        machine->agreed |= only(branch);
    }
}

void twophase_decided(TwoPhase *machine, TxnState logged)
{
    machine->writing = false;
    if (logged == TXN_UNDECIDED && !twophase_is_overdue(machine)) {
        machine->until_tick = true;
        return;
    }
    bool cannot_commit = machine->wish == TXN_ABORTED && !machine->recovering;
    machine->decision = logged;
    machine->verdict = cannot_commit ? TXN_ABORTED : logged;
    machine->phase = PHASE_ENDING;
}

void twophase_ended(TwoPhase *machine, size_t branch, bool surely)
{
    machine->replied |= only(branch);
    if (surely)
        machine->ended |= only(branch);
}

void twophase_closed(TwoPhase *machine)
{
    machine->writing = false;
    machine->phase = PHASE_OVER;
}

static void advance(TwoPhase *machine)
{
    bool unanimous = machine->agreed == machine->all;
    bool hopeless = machine->voted != machine->agreed || machine->now_us >= machine->deadline_us;
    if (machine->phase == PHASE_PREPARING && (unanimous || hopeless)) {
        machine->wish = unanimous ? TXN_COMMITTED : TXN_ABORTED;
        machine->phase = PHASE_DECIDING;
    }
    if (machine->phase == PHASE_ENDING && machine->replied == machine->asked) {
        machine->phase = machine->decision == TXN_UNDECIDED ? PHASE_OVER : PHASE_CLOSING;
        machine->until_tick = true;
    }
}

static TwoPhaseStep next_write(TwoPhase *machine, TwoPhaseStep step)
{
    if (machine->writing || machine->until_tick)
        return (TwoPhaseStep){TWOPHASE_WAIT};
    machine->writing = true;
    return step;
}

static TwoPhaseStep next_to_prepare(TwoPhase *machine)
{
    for (size_t branch = 0; (machine->all & only(branch)) != 0; branch++) {
        bool must_wait = (machine->in_turn & only(branch)) != 0 && (before(branch) & ~machine->locked) != 0;
        if ((machine->asked & only(branch)) == 0 && !must_wait) {
            machine->asked |= only(branch);
            return (TwoPhaseStep){TWOPHASE_PREPARE, branch};
        }
    }
    return (TwoPhaseStep){TWOPHASE_WAIT};
}

static TwoPhaseStep next_to_end(TwoPhase *machine)
{
    if (machine->told == machine->asked)
        return (TwoPhaseStep){TWOPHASE_WAIT};
    size_t branch = (size_t)g_bit_nth_lsf(machine->asked & ~machine->told, -1);
    machine->told |= only(branch);
    return (TwoPhaseStep){TWOPHASE_END, branch, machine->verdict};
}

TwoPhaseStep twophase_next(TwoPhase *machine)
{
    advance(machine);
    bool finished = !machine->repeating && machine->decision != TXN_UNDECIDED && machine->ended == machine->asked;
    /* Not at the decision, so that a caller who is told of a commit can read what it wrote. */
    if (!machine->answered && (machine->phase > PHASE_ENDING || twophase_is_overdue(machine))) {
        machine->answered = true;
        return (TwoPhaseStep){TWOPHASE_ANSWER, .state = machine->decision, .finished = finished};
    }
    switch (machine->phase) {
    case PHASE_LOGGING:
        return next_write(machine, (TwoPhaseStep){TWOPHASE_LOG});
    case PHASE_PREPARING:
        return next_to_prepare(machine);
    case PHASE_DECIDING:
        return next_write(machine, (TwoPhaseStep){TWOPHASE_DECIDE, .state = machine->wish});
    case PHASE_ENDING:
        return next_to_end(machine);
    case PHASE_CLOSING:
        return next_write(machine, (TwoPhaseStep){TWOPHASE_CLOSE, .finished = finished});
    default:
        return (TwoPhaseStep){machine->voted == machine->asked ? TWOPHASE_DONE : TWOPHASE_WAIT};
    }
}

/* Its record was there before it (1), and goes only once finished, when no branch of a commit is left (4). */
TxnState twophase_judge_orphan(bool attempt_is_logged, TxnState logged)
{
    return attempt_is_logged ? logged : TXN_ABORTED;
}

int64_t twophase_pause_us(int64_t age_us)
{
    return CLAMP(age_us / 10, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
}
