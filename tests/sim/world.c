#include "world.h"

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define JULIAN_1970_MS INT64_C(210866760000000)

World world;

int64_t world_now(void)
{
    return world.timers.now_us;
}

/* These take the place of GLib's for all code that is linked into the simulator, as does g_usleep in worker.c. */
gint64 g_get_monotonic_time(void)
{
    return world_now();
}

gint64 g_get_real_time(void)
{
    return EPOCH_US + world_now();
}

static int tell_time(G_GNUC_UNUSED sqlite3_vfs *vfs, sqlite3_int64 *julian_ms)
{
    *julian_ms = JULIAN_1970_MS + (EPOCH_US + world_now()) / MILLISECOND;
    return SQLITE_OK;
}

static int draw_bytes(G_GNUC_UNUSED sqlite3_vfs *vfs, int count, char *bytes)
{
    for (int i = 0; i < count; i++)
        bytes[i] = (char)between(0, 127);
    return count;
}

static void take_over_sqlite(void)
{
    static sqlite3_vfs vfs;
    if (vfs.zName == NULL) {
        vfs = *sqlite3_vfs_find(NULL);
        vfs.zName = "simulated";
        vfs.xCurrentTimeInt64 = tell_time;
        vfs.xRandomness = draw_bytes;
        sqlite3_vfs_register(&vfs, true);
    }
    sqlite3_randomness(0, NULL);
}

static void trace_log(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *text,
                      G_GNUC_UNUSED void *data)
{
    REQUIRE((level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)) == 0, "bug: %s", text);
    trace("log: %s", text);
}

void world_begin(uint32_t seed, bool tracing)
{
    world = (World){
        .timers = {.pending = g_sequence_new(NULL), .now_us = SECOND},
        .chance = g_rand_new_with_seed(seed),
        .tracing = tracing,
        .trace = g_checksum_new(G_CHECKSUM_MD5),
    };
    g_random_set_seed(seed);
    g_log_set_default_handler(trace_log, NULL);
    take_over_sqlite();
    scenario_choose(&world.scenario, seed);
}

char *world_end(void)
{
    trace("end, with chance at %u", g_rand_int(world.chance));
    char *digest = g_strdup(g_checksum_get_string(world.trace));
    scenario_clear(&world.scenario);
    g_checksum_free(world.trace);
    g_rand_free(world.chance);
    g_sequence_free(world.timers.pending);
    return digest;
}

Timer world_timer(void (*fire)(void *data), void *data)
{
    return (Timer){.timers = &world.timers, .fire = fire, .data = data};
}

void world_run_for(int64_t duration_us)
{
    int64_t end_us = world_now() + duration_us;
    for (int64_t next_us = 0; (next_us = timers_fire(&world.timers)) <= end_us;)
        world.timers.now_us = next_us;
    world.timers.now_us = end_us;
}

bool chance(double probability)
{
    return probability > 0 && g_rand_double(world.chance) < probability;
}

int64_t between(int64_t low, int64_t high)
{
    return low + (int64_t)(g_rand_double(world.chance) * (double)(high - low + 1));
}

void trace(const char *format, ...)
{
    char line[2000];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    g_checksum_update(world.trace, (const guchar *)&world.timers.now_us, sizeof world.timers.now_us);
    g_checksum_update(world.trace, (const guchar *)line, (gssize)strlen(line));
    if (world.tracing)
        printf("%10.6f %s\n", (double)world_now() / SECOND, line);
}

void violation(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "%s (at %.6f s)\n", text, (double)world_now() / SECOND);
    _exit(1);
}
