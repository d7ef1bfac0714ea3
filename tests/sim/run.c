#include "run.h"

#include "audit.h"
#include "destination.h"
#include "operator.h"

#define STEP_US (200 * MILLISECOND)
#define STALL_US (15 * SECOND) /* more than a lease, a timeout and a throttle's longest gap together */
#define HEAL_LIMIT_US (30 * MINUTE)

static Config *any_config(void)
{
    return world.scenario.configs[world_now() < 2 * SECOND ? 0 : between(0, GENERATIONS - 1)];
}

static Config *last_config(void)
{
    return world.scenario.configs[GENERATIONS - 1];
}

static int64_t spell_end(void)
{
    return world_now() + (chance(0.5) ? between(0, 2 * SECOND) : between(2500 * MILLISECOND, 6 * SECOND));
}

static bool takes_signals(const Process *process)
{
    return world_now() >= process->frozen_until_us && process->stop_asked_at_us == 0;
}

static void upset_process(Process *process)
{
    int64_t fault = between(world.scenario.calm ? 3 : 0, 5); /* a stop or a reload is no fault */
    if (fault == 0) {
        process_kill(process);
    } else if (fault <= 2) {
        int64_t *until_us = fault == 1 ? &process->frozen_until_us : &process->cut_off_until_us;
        *until_us = spell_end();
        trace("%s is %s until %ld", process->name, fault == 1 ? "frozen" : "cut off", *until_us);
    } else if (fault == 3 && takes_signals(process)) {
        process_stop(process);
    } else if (takes_signals(process)) {
        trace("%s reloads", process->name);
        process_reload(process, any_config());
    }
}

static void upset_database(Database *database)
{
    if (chance(0.3))
        database->statements_to_failure = between(1, 200);
    else
        *(chance(0.25) ? &database->down_until_us : &database->flaky_until_us) = spell_end();
    trace("d%d is down until %ld and flaky until %ld", database->index, database->down_until_us,
          database->flaky_until_us);
}

static void inject_fault(void)
{
    const Scenario *scenario = &world.scenario;
    int route = (int)between(0, scenario->routes - 1);
    Process *process = world.processes[between(0, scenario->processes - 1)];
    if (chance(0.3) || (scenario->calm && !scenario->deploys)) {
        if (!scenario->express[route])
            destination_upset(route);
    } else if (!scenario->calm && chance(0.35)) {
        upset_database(world.databases[between(0, scenario->databases - 1)]);
    } else if (process != NULL) {
        upset_process(process);
    }
}

static void audit_statuses(void)
{
    for (int i = 0; i < world.scenario.databases; i++)
        audit_status(world.databases[i]->model);
}

static bool is_time_for(int64_t usual_gap_us)
{
    return chance((double)STEP_US / 2 / (double)usual_gap_us);
}

static void storm(void)
{
    const Scenario *scenario = &world.scenario;
    process_start(0, any_config());
    for (int64_t end_us = world_now() + scenario->storm_us; world_now() < end_us || !producer_is_done();) {
        world_run_for(between(1, STEP_US));
        for (int slot = 0; slot < scenario->processes; slot++) {
            if (world.processes[slot] == NULL && chance(0.1))
                process_start(slot, any_config());
        }
        if (is_time_for(scenario->fault_gap_us))
            inject_fault();
        if (is_time_for(scenario->command_gap_us))
            operator_meddle();
        if (chance(scenario->load == LOAD_LIGHT ? 0.05 : 0.005))
            audit_statuses();
    }
}

/* Brings every process to the last config, by a reload or a restart. */
static char *unsettled_process(void)
{
    for (int slot = 0; slot < world.scenario.processes; slot++) {
        Process *process = world.processes[slot];
        if (process == NULL)
            process_start(slot, last_config());
        else if (!takes_signals(process))
            return g_strdup_printf("%s does not stop", process->name);
        else if (process->config != last_config())
            process_reload(process, last_config());
    }
    return NULL;
}

static char *unsettled(void)
{
    char *why = unsettled_process();
    for (int i = 0; i < world.scenario.databases && why == NULL; i++) {
        why = audit_backlog(world.databases[i]->model, last_config());
        if (why == NULL)
            why = audit_leases(world.databases[i]->model, last_config());
    }
    return why;
}

static char *running_process(void)
{
    for (int slot = 0; slot < world.scenario.processes; slot++) {
        if (world.processes[slot] != NULL)
            return g_strdup_printf("%s does not stop", world.processes[slot]->name);
    }
    return NULL;
}

static char *running_command(void)
{
    return operator_tidy_up() ? NULL : g_strdup("a command does not end");
}

static void await_none(char *(*find)(void))
{
    world.progress_at_us = world_now();
    for (char *why = NULL; (why = find()) != NULL; g_free(why)) {
        REQUIRE(world_now() - world.progress_at_us < STALL_US && world_now() < HEAL_LIMIT_US, "liveness: %s", why);
        world_run_for(STEP_US);
    }
}

static void heal(void)
{
    trace("the faults stop");
    world.healing = true;
    for (int i = 0; i < world.scenario.databases; i++) {
        Database *database = world.databases[i];
        database->down_until_us = database->flaky_until_us = database->statements_to_failure = 0;
    }
    await_none(running_command);
    /* Only a reload or a start brings back a route that was dropped. */
    for (int slot = 0; slot < world.scenario.processes; slot++) {
        if (world.processes[slot] != NULL)
            world.processes[slot]->config = NULL;
    }
    await_none(unsettled);
    /* Long enough for a busy loop to show, and for the last config to be registered. */
    world_run_for(2500 * MILLISECOND);
    for (int i = 0; i < world.scenario.databases; i++) {
        int64_t first_id = producer_probe(world.databases[i]);
        await_none(unsettled);
        audit_probes(world.databases[i]->model, last_config(), first_id, produced_count());
    }
    for (int slot = 0; slot < world.scenario.processes; slot++)
        process_stop(world.processes[slot]);
    await_none(running_process);
    audit_statuses();
}

char *run_seed(uint32_t seed, bool tracing)
{
    world_begin(seed, tracing);
    for (int i = 0; i < world.scenario.databases; i++)
        world.databases[i] = database_new(i);
    producer_begin();
    destination_begin();
    storm();
    heal();
    for (int i = 0; i < world.scenario.databases; i++)
        database_free(world.databases[i]);
    producer_end();
    return world_end();
}
