/* What every part of one simulated run shares: the clock, chance, the trace, and the cast that the seed chose. */
#pragma once

#include "config/config.h"
#include "relay/timers.h"

#define MAX_DATABASES 2
#define MAX_PROCESSES 4
#define MAX_ROUTES 4
#define GENERATIONS 3
#define EPOCH_US (20000 * DAY) /* the databases' clock when world_now() is 0 */

typedef struct Database Database;
typedef struct Process Process;

typedef enum {
    LOAD_LIGHT,
    LOAD_MANY,    /* more messages than a window or a read of due rows takes */
    LOAD_HOT_KEY, /* one key alone fills the window */
    LOAD_HEAVY,   /* more bytes than the budget */
} Load;

typedef struct {
    bool calm;    /* only destinations fail, so limits and promptness must hold too */
    bool deploys; /* a calm run has stops and reloads, and no express routes */
    Load load;
    int databases, processes, routes, keys, messages;
    bool forgets;           /* retention deletes archived messages and dead letters */
    int64_t command_gap_us; /* or NEVER */
    bool late_commits;      /* ids commit out of order, as on a server */
    double odd_messages;
    int64_t statement_us, request_us; /* the usual latencies */
    int64_t storm_us;                 /* for how long messages and faults come */
    int64_t fault_gap_us;
    Config *configs[GENERATIONS]; /* the last is where every run ends */
    bool express[MAX_ROUTES];     /* nothing but its own messages may hold it up (G6) */
} Scenario;

typedef struct {
    Scenario scenario;
    Timers timers;
    GRand *chance;
    bool tracing;
    GChecksum *trace;
    bool healing;
    int64_t progress_at_us; /* when a message last moved or was tried */
    Database *databases[MAX_DATABASES];
    Process *processes[MAX_PROCESSES]; /* NULL while one is down */
} World;

/* A global, because SQLite and GLib ask for the time without saying who wants it. */
extern World world;

void world_begin(uint32_t seed, bool tracing);
/* Returns a digest of the trace. Free with g_free. */
char *world_end(void);

int64_t world_now(void);
Timer world_timer(void (*fire)(void *data), void *data);
void world_run_for(int64_t duration_us);

bool chance(double probability);
int64_t between(int64_t low, int64_t high);
#define ONE_OF(...) ((const int64_t[]){__VA_ARGS__}[between(0, G_N_ELEMENTS(((const int64_t[]){__VA_ARGS__})) - 1)])

void trace(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Ends the process. The text starts with the name of the rule, such as "G4:". */
G_NORETURN void violation(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

void scenario_choose(Scenario *scenario, uint32_t seed);
void scenario_clear(Scenario *scenario);

/* Databases are named d0, d1 and routes r0, r1, ... */
static inline int index_in_name(const char *name)
{
    return name[1] - '0';
}
