/*
 * Keeps a fault that repeats from flooding the log. Lines are of one kind if they agree up to their second colon, as in
 * "route sms: a delivery failed"; a name that is not the config's, such as a transaction's, makes no difference. Of the
 * lines held back, the last of each kind is given out when the window ends.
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

/* What a line that starts like "route sms: " is about. */
typedef struct {
    const char *noun; /* static; NULL if it does not start so */
    bool is_configured;
    const char *name; /* in the text */
    size_t name_length;
} LogSubject;

LogSubject log_subject(const char *text);

typedef struct {
    GHashTable *kinds;
    int64_t ends_at_us; /* monotonic, as is each now_us */
    int64_t serial;
} LogLimit;

/* Whether to write the line now. A zeroed LogLimit is ready. */
bool log_limit_admit(LogLimit *limit, const LogLine *line, int64_t now_us);

/* If the window is over, writes what was held back, oldest first, and frees everything. Due before each admit. */
void log_limit_release(LogLimit *limit, int64_t now_us, void (*write)(const LogLine *line));
