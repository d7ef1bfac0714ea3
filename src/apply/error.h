/* What a message can do wrong before any statement runs. Messages are "cause: detail", and quote no payload. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define APPLY_ERROR (apply_error_quark())
GQuark apply_error_quark(void);

typedef enum {
    APPLY_ERROR_PAYLOAD,   /* no statement could use it */
    APPLY_ERROR_FIELD,     /* these statements cannot */
    APPLY_ERROR_CONFLICT,  /* its idempotency key has come before with another payload */
    APPLY_ERROR_FORGOTTEN, /* it may be a repeat, and the inbox can no longer tell */
} ApplyError;

/* Sets the error and returns false. */
bool apply_fail(GError **error, ApplyError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
