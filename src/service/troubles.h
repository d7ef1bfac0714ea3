/* Which feeds are failing, by name. Feeds write it and alerts read it, on any thread, and it outlasts a reload. */
#pragma once

#include <stdint.h>

/* On the monotonic clock; both are 0 if there never was any. */
typedef struct {
    int64_t since_us;
    int64_t ends_at_us; /* NEVER while no end is in sight */
} Trouble;

typedef struct Troubles Troubles;

Troubles *troubles_new(void);
void troubles_free(Troubles *troubles);

/* Begins a trouble, or prolongs one that has not ended yet. */
void troubles_note(Troubles *troubles, const char *name);

/* It ends within that time, unless it is noted again before. */
void troubles_end(Troubles *troubles, const char *name, int64_t within_us);

Trouble troubles_read(Troubles *troubles, const char *name);
