/*
 * Keeps a fault that repeats from flooding the log. Lines are of one kind if they agree up to their second colon, as in
 * "route sms: a delivery failed". Of the lines held back, the last of each kind is given out when the window ends.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/units.h"

#define LOG_WINDOW_US MINUTE
#define LOG_LINES_PER_KIND 20 /* in a window */
#define LOG_MAX_KINDS 4096    /* further ones count as one */

typedef struct {
    int64_t at_us; /* the wall clock's time */
    GLogLevelFlags level;
    char *text;
    int64_t left_out; /* earlier lines of its kind that will never be written */
} LogLine;

typedef struct {
    GHashTable *kinds;
    int64_t ends_at_us; /* monotonic, as is each now_us */
    int64_t serial;
} LogLimit;

/* Whether to write the line now. A zeroed LogLimit is ready. */
bool log_limit_admit(LogLimit *limit, const LogLine *line, int64_t now_us);

/* If the window is over, writes what was held back, oldest first, and frees everything. Due before each admit. */
void log_limit_release(LogLimit *limit, int64_t now_us, void (*write)(const LogLine *line));
