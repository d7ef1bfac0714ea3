/*
 * A thread with one connection, as a coroutine. Its Db has a driver that wraps SQLite's: it lets simulated time, and so
 * every other actor, run between transactions and between the statements outside them, and it injects failures.
 */
#pragma once

#include "database.h"

typedef struct Worker Worker;
typedef void (*WorkerRun)(void *task, Db *db);
typedef void (*WorkerDone)(Worker *worker, void *task, void *data);

/* `process` is NULL for an operator's. `done` is called some time after a task has ended. */
Worker *worker_new(Database *database, Process *process, int64_t timeout_us, WorkerDone done, void *data);
void worker_free(Worker *worker);

/* Of the worker whose task is calling. */
Db *worker_running_db(void);

bool worker_is_idle(const Worker *worker);
void worker_start(Worker *worker, WorkerRun run, void *task);

/* Every further statement fails. Returns the task that it had, which has now ended, or NULL; `done` is not called. */
void *worker_interrupt(Worker *worker);
