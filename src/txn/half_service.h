/* Reserves, confirms and cancels half messages for callers, who share commits, and keeps a reconciler at work. */
#pragma once

#include "service/committer.h"
#include "service/services.h"
#include "store/half.h"

extern const ServiceType HALF_SERVICE;

typedef struct HalfCall HalfCall;

/* The first member of the caller's own struct. Set `change` and `done`; the rest is the service's. */
struct HalfCall {
    Write write;
    HalfChange change;
    /*
     * Once, on any thread; it may free the call. Without an error the change is durable, and its answer is not
     * HALF_ASK_DATABASE. After DB_ERROR_UNAVAILABLE the outcome is unknown.
     */
    void (*done)(HalfCall *call, const GError *error);

    struct HalfService *service;
    int64_t asked_at_us; /* when a cancel turned to the decision row, or 0 */
};

/* Makes the change a reserve of that message, which it borrows. `database` may be NULL. Errors are usage errors. */
bool half_make_reserve(HalfChange *change, const HalfConfig *config, const MessageRow *message, const char *check,
                       const char *database, GError **error);

/* Any thread; never blocks. */
void half_submit(Services *services, HalfCall *call);
