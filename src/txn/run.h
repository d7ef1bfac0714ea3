/* What the parts of the coordinator share. A run is this process's part in one transaction. */
#pragma once

#include "service/committer.h"
#include "txn/coordinator.h"
#include "txn/crew.h"

typedef struct Recovery Recovery;

/* Ends have workers of their own, or they could queue behind branches that wait for the very locks that they free. */
typedef struct {
    Crew *preparing, *ending;
} Crews;

struct Coordinator {
    const Config *config;
    const TransactionsConfig *settings;
    Participants *participants;
    FiberHost *host;
    Crews *crews; /* by a participant's index */
    Recovery *recovery;
    GThread *ticker;
    int64_t installation, installation_connection; /* the committer's thread's, and when it was read */

    GMutex lock; /* for the rest, the crews and every run */
    GCond changed;
    Committer *committer; /* NULL once it is being closed */
    GQueue runs;
    GHashTable *attempts; /* of the runs */
    int64_t pending, pending_bytes, recovering;
    bool stopping;
};

typedef struct Run Run;

typedef struct {
    Run *run;
    const Participant *participant; /* NULL if this config has none such */
    CrewJob prepare, end;
    Worker *holder; /* has it open in a database, and is the one to end it */
    DbBranchFate fate;
    bool preparing, told;
    TxnState verdict;
} Branch;

struct Run {
    Write write; /* one at a time. While it is out, only the committer's thread changes the record. */
    TwoPhaseStep written;
    TxnRecord *found; /* by that write, under the id; NULL if it had its way, or found nothing */
    bool had_its_way;

    Coordinator *coordinator;
    GList place;
    TwoPhase machine;
    TxnRecord *record;
    int64_t installation;
    int64_t started_us; /* monotonic */
    bool deciding;      /* the reason is settled */
    GError *failure;    /* why the outcome may not be known */

    const Plan *plan; /* these are NULL in recovery */
    Message params;
    TxnDone done;
    void *data;

    size_t count;
    Branch branches[];
};

/* All of these need the lock. The first two take the record; `params` is freed with the run. */
void run_begin(Coordinator *coordinator, TxnRecord *record, const Plan *plan, Message params, TxnDone done, void *data);
void run_recover(Coordinator *coordinator, TxnRecord *record, int64_t installation);

/* Each does what has become due, and may free the run. */
void run_advance(Run *run);
void run_tick(Run *run, int64_t now_us);

/* In run_log.c and run_branch.c. Each reports to the machine, at once or from another thread. */
void run_write(Run *run, TwoPhaseStep step);
void branch_prepare(Branch *branch);
void branch_end(Branch *branch, TxnState verdict);
void branch_give_up_waiting(Branch *branch);
