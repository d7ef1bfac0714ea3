/* Fills in an OutboxError. Inline, because each database's library needs it and it is not exported. */
#pragma once

#include <stdio.h>

#include "outbox.h"

static inline OutboxStatus report(OutboxError *error, OutboxStatus status, const char *message)
{
    if (error != NULL)
        snprintf(error->message, sizeof error->message, "%s", message);
    return status;
}

static inline OutboxStatus report_ok(OutboxError *error)
{
    return report(error, OUTBOX_OK, "");
}

static inline OutboxStatus report_no_memory(OutboxError *error)
{
    return report(error, OUTBOX_NO_MEMORY, "out of memory");
}

static inline OutboxStatus report_no_transaction(OutboxError *error)
{
    return report(error, OUTBOX_NO_TRANSACTION,
                  "no transaction is open\nhint: call this between BEGIN and COMMIT, beside the business change");
}
