/*
 * The rules of two-phase commit (G10), with no I/O and no clock. A host reports what happened, then calls
 * twophase_next and does what it says until that is TWOPHASE_WAIT.
 *
 * 1. No branch is asked to prepare before the log has the transaction, with its participants, under this attempt.
 * 2. Only that attempt asks the log for a commit, and only when every branch has prepared.
 * 3. Anybody may ask the log for an abort. It keeps the first decision, and branches end as it answers, not as it was
 *    asked. The one exception: an attempt that never asked for a commit may roll back while the log is away.
 * 4. A transaction is finished only when every branch is known to have ended.
 * 5. Branches that wait for locks take them in turn, so that two transactions cannot deadlock across databases.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/units.h"

#define TWOPHASE_MAX_BRANCHES 16
#define TWOPHASE_GRACE_US (3 * SECOND) /* past the deadline, to decide and to end the branches in */

/* Stored as numbers. */
typedef enum {
    TXN_UNDECIDED,
    TXN_COMMITTED,
    TXN_ABORTED,
} TxnState;

const char *txn_state_name(TxnState state);

typedef enum {
    TWOPHASE_WAIT,
    TWOPHASE_LOG,     /* insert the record unless its id is there; then twophase_logged, _repeated or _turned_away */
    TWOPHASE_PREPARE, /* then maybe twophase_locked, and twophase_voted */
    TWOPHASE_DECIDE,  /* store `state` if this attempt's record is undecided; then twophase_decided */
    TWOPHASE_END,     /* as `state` says, or only let go if that is undecided; then twophase_ended */
    TWOPHASE_ANSWER,  /* tell the caller `state`, which is undecided if it is not known */
    TWOPHASE_CLOSE,   /* note that it is `finished`, or else due for recovery; then twophase_closed */
    TWOPHASE_DONE,    /* nothing is outstanding */
} TwoPhaseAction;

typedef struct {
    TwoPhaseAction action;
    size_t branch;
    TxnState state;
    bool finished;
} TwoPhaseStep;

typedef enum {
    PHASE_LOGGING,
    PHASE_PREPARING,
    PHASE_DECIDING,
    PHASE_ENDING,
    PHASE_CLOSING,
    PHASE_OVER,
} Phase;

/* One process's part in one transaction. Only twophase.c looks inside. */
typedef struct {
    Phase phase;
    int64_t deadline_us, now_us;
    uint32_t all, in_turn;                                       /* sets of branches */
    uint32_t asked, locked, voted, agreed, told, replied, ended; /* and how far each has come */
    TxnState wish, decision, verdict;
    bool recovering, repeating, writing, until_tick, answered;
} TwoPhase;

/* For a caller. The first `in_turn` branches may wait for locks; the others start at once. */
TwoPhase twophase_begin(size_t branches, size_t in_turn, int64_t deadline_us);

/* For a record that was found unfinished. Its coordinator may still be alive. */
TwoPhase twophase_recover(size_t branches, TxnState logged, int64_t deadline_us);

TwoPhaseStep twophase_next(TwoPhase *machine);

/* Often: it also paces what is tried again, and lets many records be closed together. */
void twophase_tick(TwoPhase *machine, int64_t now_us);
bool twophase_is_overdue(const TwoPhase *machine);

void twophase_logged(TwoPhase *machine);
void twophase_repeated(TwoPhase *machine, TxnState logged); /* the id is another attempt's */
void twophase_turned_away(TwoPhase *machine);               /* for another request under the id, or a failed write */
void twophase_locked(TwoPhase *machine, size_t branch);     /* it has all its locks, and has yet to prepare */
void twophase_voted(TwoPhase *machine, size_t branch, bool prepared);
void twophase_decided(TwoPhase *machine, TxnState logged); /* undecided if the log did not say */
void twophase_ended(TwoPhase *machine, size_t branch, bool surely);
void twophase_closed(TwoPhase *machine);

/* How to end a branch that was seen prepared before the log was read; undecided to leave it to recovery. */
TxnState twophase_judge_orphan(bool attempt_is_logged, TxnState logged);

/* How long to leave an unfinished transaction of that age before trying again. */
int64_t twophase_pause_us(int64_t age_us);
