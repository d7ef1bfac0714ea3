/* One run of the daemon, from its start to its exit or crash: a real Relay, with the simulator as its host. */
#pragma once

#include "relay/relay.h"
#include "world.h"

struct Process {
    int slot;
    char name[16];
    Relay *relay;
    Config *config;
    int64_t clock_offset_us;
    Timer timer;
    GPtrArray *pools;
    GQueue requests; /* the destination's */
    int64_t frozen_until_us;
    int64_t cut_off_until_us; /* from every database */
    int64_t stop_asked_at_us;
};

/* Both keep world.processes. A process that has stopped ends by itself. */
void process_start(int slot, Config *config);
void process_kill(Process *process);

void process_reload(Process *process, Config *config);
void process_stop(Process *process);

/* True if it is frozen; the timer is then set for soon after it thaws, so that what has piled up comes in any order. */
bool process_defer(const Process *process, Timer *timer);

/* Has it call relay_run. */
void process_wake(Process *process);

/* Also for NULL, which stands for an application or an operator. */
const char *process_name(const Process *process);
