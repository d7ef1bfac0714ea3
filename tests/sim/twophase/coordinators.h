/*
 * Simulated coordinators: the real state machine and the real log, on in-memory SQLite. Any request or answer between
 * them, the log and the participants may be late or lost, and a request outlives the process that made it.
 */
#pragma once

#include "branches.h"
#include "store/transactions.h"

#define COORDINATORS 3
#define TIMEOUT_US (2 * SECOND)

typedef struct {
    Db *log;
    double loss, lateness, refusals; /* the chance of each, for a request */
    int64_t due_after_us;            /* 0 makes recovery race every live coordinator */
    int64_t log_down_until_us;
    int64_t frozen_until_us[COORDINATORS];
    void (*told)(const Attempt *attempt, TxnState outcome, bool finished);
} Network;

extern Network network;

void coordinators_begin(void);

/* True once they have nothing left to do. Only then may they end. */
bool coordinators_are_idle(void);
void coordinators_end(void);

void coordinator_call(int process, int id);
void coordinator_tick(int process);
void coordinator_recover(int process);
void coordinator_sweep(int process);

/* It starts again at once, and remembers nothing. */
void coordinator_crash(int process);
