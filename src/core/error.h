/* Errors of every layer but the database drivers. A message may end in a line that starts with "hint: ". */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define OUTBOX_ERROR (outbox_error_quark())
GQuark outbox_error_quark(void);

typedef enum {
    OUTBOX_ERROR_FAILED, /* exit status 1 */
    OUTBOX_ERROR_USAGE,  /* wrong arguments or config: exit status 2 */
    OUTBOX_ERROR_STALE,  /* the database is not in the state that the caller remembers: reload, do not retry */
    OUTBOX_ERROR_BUSY,   /* nothing was done, and the same call may succeed later */
    /* The API gives each of these a status of its own. The exit status of the first is 2, and of the others 1. */
    OUTBOX_ERROR_UNKNOWN_NAME, /* wrong usage: what is to be worked on has no such name */
    OUTBOX_ERROR_MISSING,      /* what was looked for is not there */
    OUTBOX_ERROR_REFUSED,      /* it cannot be done in the state that things are in */
    OUTBOX_ERROR_INCOMPLETE,   /* a database failed, or the work was interrupted */
} OutboxError;

/* Sets the error and returns false, for `return outbox_fail(...)`. */
bool outbox_fail(GError **error, OutboxError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
