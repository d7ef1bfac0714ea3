/*
 * Workers, made on demand, that each have a link to one participant: fibers for a database, threads for a service.
 * Unless noted, call with the crew's lock held.
 */
#pragma once

#include "db/fiber.h"
#include "txn/link.h"

typedef struct Crew Crew;

typedef struct Worker Worker;

Link *worker_link(const Worker *worker);

/* For its job: lets go of the lock until it is woken or the monotonic time has come. It may also return early. */
void worker_wait(Worker *worker, int64_t until_us);
void worker_wake(Worker *worker);

typedef struct CrewJob CrewJob;
struct CrewJob {
    void (*run)(void *data, Worker *worker); /* with the lock held, which it lets go of while it works */
    void *data;
    Crew *waits_in; /* until it starts */
    GList place;
};

/* The lock and the host are the caller's, and may serve many crews. */
Crew *crew_new(GMutex *lock, FiberHost *host, const Participant *participant, int64_t timeout_us, int64_t most_workers);

void crew_submit(Crew *crew, CrewJob *job);

/* True if the job was waiting. It then never runs. */
bool crew_withdraw(CrewJob *job);

/* Makes every call of its links fail at once, from now on. */
void crew_interrupt(Crew *crew);

/* Without the lock, when no job waits. */
void crew_free(Crew *crew);
