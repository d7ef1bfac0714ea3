/* One run of two-phase transactions: calls and faults, then calm, in which every branch must end. */
#include <string.h>

#include "../run.h"
#include "coordinators.h"
#include "store/schema.h"

#define IDS 100
#define STEP_US (50 * MILLISECOND)
#define STORM_STEPS 200
#define HEALING_STEPS 1200

static bool forgets; /* retention deletes records, so an id may run again */
static TxnState told_of[IDS];

static void told(const Attempt *attempt, TxnState outcome, bool finished)
{
    TxnState *earlier = &told_of[g_ascii_strtoll(attempt->id + 1, NULL, 10)];
    REQUIRE(!world.scenario.calm || outcome == TXN_COMMITTED, "deadlock: %s did not commit, with no fault",
            attempt->id);
    REQUIRE(forgets || outcome == TXN_UNDECIDED || *earlier == TXN_UNDECIDED || *earlier == outcome,
            "G10: callers were told two outcomes of %s", attempt->id);
    REQUIRE(!finished || outcome != TXN_COMMITTED || attempt_count(attempt, BRANCH_COMMITTED) == BRANCHES,
            "G10: %s was called finished before its branches had committed", attempt->id);
    if (outcome != TXN_UNDECIDED)
        *earlier = outcome;
}

static void strike(void)
{
    int process = (int)between(0, COORDINATORS - 1);
    int64_t until_us = world_now() + between(0, ONE_OF(100 * MILLISECOND, SECOND, 7 * SECOND));
    int64_t fault = between(0, 2);
    if (fault == 0)
        coordinator_crash(process);
    else if (fault == 1)
        network.frozen_until_us[process] = until_us;
    else
        network.log_down_until_us = until_us;
}

static void keep_house(void)
{
    bool log_is_up = world_now() >= network.log_down_until_us;
    for (int process = 0; process < COORDINATORS; process++) {
        if (world_now() < network.frozen_until_us[process])
            continue;
        coordinator_tick(process);
        if (log_is_up && chance(0.1))
            coordinator_recover(process);
        if (log_is_up && chance(0.05))
            coordinator_sweep(process);
    }
    if (forgets && chance(0.1))
        REQUIRE(txn_log_purge(network.log, 0, NULL) >= 0, "bug: cannot purge the log");
}

/* A fault comes within moments of a call, so that it falls on any of its steps. */
static void storm(void)
{
    double calls = (double)ONE_OF(5, 20, 50) / 100;
    double faults = world.scenario.calm ? 0 : (double)ONE_OF(1, 3, 10) / 100;
    for (int step = 0; step < STORM_STEPS; step++) {
        while (chance(calls))
            coordinator_call((int)between(0, COORDINATORS - 1), (int)between(0, IDS - 1));
        int64_t moment_us = between(0, STEP_US / 2);
        world_run_for(moment_us);
        if (chance(faults))
            strike();
        world_run_for(STEP_US - moment_us);
        keep_house();
    }
}

static bool has_settled(void)
{
    const Attempt *attempt = NULL;
    for (int64_t number = 0; (attempt = attempt_numbered(number)) != NULL; number++) {
        if (attempt_count(attempt, BRANCH_PREPARED) > 0)
            return false;
    }
    return coordinators_are_idle() && txn_log_count_unfinished(network.log, 0, NULL) == 0;
}

static void heal(void)
{
    network.loss = network.lateness = 0;
    for (int step = 0; !has_settled(); step++) {
        REQUIRE(step < HEALING_STEPS, "recovery: a minute after the last fault, a transaction is unfinished");
        keep_house();
        world_run_for(STEP_US);
    }
}

static void audit(void)
{
    int effects[IDS] = {0};
    const Attempt *attempt = NULL;
    for (int64_t number = 0; (attempt = attempt_numbered(number)) != NULL; number++)
        effects[g_ascii_strtoll(attempt->id + 1, NULL, 10)] += attempt_count(attempt, BRANCH_COMMITTED) == BRANCHES;
    for (int id = 0; id < IDS; id++) {
        REQUIRE(told_of[id] != TXN_COMMITTED || effects[id] > 0, "G10: t%d was told committed, and is not", id);
        REQUIRE(forgets || effects[id] <= (told_of[id] != TXN_ABORTED), "G10: t%d took effect too often", id);
    }
}

char *run_seed(uint32_t seed, bool tracing)
{
    world_begin(seed, tracing);
    g_autoptr(Db) log = db_new("sqlite::memory:", DB_OPEN_CREATE, NULL);
    bool changed = false;
    db_set_timeout(log, DAY);
    REQUIRE(schema_install(log, &changed, NULL), "bug: cannot make the tables");
    network = (Network){log, .due_after_us = TIMEOUT_US, .told = told};
    if (!world.scenario.calm) {
        network.loss = (double)ONE_OF(0, 2, 20) / 100;
        network.lateness = (double)ONE_OF(0, 1, 5) / 100;
        network.due_after_us = ONE_OF(0, TIMEOUT_US);
        network.refusals = (double)ONE_OF(0, 10) / 100;
    }
    forgets = chance(0.3);
    memset(told_of, 0, sizeof told_of);
    branches_begin(ONE_OF(1, 10, 1000, 1000));
    coordinators_begin();
    storm();
    heal();
    audit();
    coordinators_end();
    branches_end();
    return world_end();
}
