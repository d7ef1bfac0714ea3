/* When to tell of trouble, and how often to call a channel. No I/O, no clock and no chance of their own. */
#pragma once

#include "store/notices.h"

#define ALERT_LONGEST_PAUSE_US (15 * MINUTE)
#define ALERT_MEMORY_US HOUR /* after this long without a notice, trouble is news again */

typedef enum {
    SIGHT_UNSURE, /* not looked at, or not bad enough to start an alert and not good enough to end one */
    SIGHT_PRESENT,
    SIGHT_ABSENT,
} Sight;

typedef struct {
    Sight sight;
    int64_t new_dead;
    bool last_chance; /* the process is ending, so nothing is kept for a later notice */
} Observation;

typedef struct {
    bool changed;
    bool tell;     /* make a notice of the new state */
    int64_t count; /* of dead letters, for that notice */
    bool forget;   /* nothing is left to remember */
} AlertStep;

/*
 * 1. Every dead letter is counted in exactly one notice, at most ALERT_LONGEST_PAUSE_US after it was observed.
 * 2. The first notice comes at once. Further dead letters are told at growing intervals.
 * 3. An alert that keeps coming back must stay away for longer each time before it ends.
 */
AlertStep alert_advance(AlertState *state, Observation observation, int64_t now_us);

/* Merges each run of firing notices about one alert into one, so that a channel that was down gets no flood. */
void notices_fold(GPtrArray *notices);

/* Drops all but the latest notices of each alert, so that one which flaps crowds out no other. */
void notices_keep_latest(GPtrArray *notices, guint most);

/* The wait between one instance's calls that keeps all instances within a limit. per_minute is 0 for no limit. */
int64_t channel_gap_us(int64_t per_minute, int64_t instances);

/* The wait after that many failures in a row, from 1. It never gives up. */
int64_t alert_backoff_us(int64_t failures, int64_t retry_after_us, uint32_t jitter);
