#pragma once

#include "core/error.h"

/* Bad input is refused as the user's mistake, in words that are safe to show. */
static inline void fuzz_check_refusal(const GError *error)
{
    g_assert(g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE) && g_utf8_validate(error->message, -1, NULL));
    for (const char *at = error->message; *at != '\0'; at++)
        g_assert(*at == '\n' || !g_ascii_iscntrl(*at));
}
