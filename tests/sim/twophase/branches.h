/* The participants of simulated two-phase transactions, and the rules of G10 that their branches must keep. */
#pragma once

#include "../world.h"
#include "core/twophase.h"

/* A branch in a database locks one row. A service remembers an abort that comes before its prepare. */
#define DATABASE_BRANCHES 2
#define BRANCHES 3

typedef enum {
    BRANCH_ABSENT,
    BRANCH_LOCKED,
    BRANCH_PREPARED,
    BRANCH_COMMITTED,
    BRANCH_ABORTED,
} BranchState;

typedef struct {
    int64_t number;
    char id[8];
    BranchState branches[BRANCHES];
} Attempt;

void branches_begin(int64_t rows);
void branches_end(void);

/* Attempts are numbered from 0, and last until branches_end. */
Attempt *attempt_new(int id);
Attempt *attempt_numbered(int64_t number); /* or NULL */
int attempt_count(const Attempt *attempt, BranchState state);

/* False while another branch has the row. */
bool branch_lock(Attempt *attempt, size_t branch);
bool branch_prepare(Attempt *attempt, size_t branch);
void branch_undo(Attempt *attempt, size_t branch); /* before it has prepared */
void branch_finish(Attempt *attempt, size_t branch, TxnState verdict);
