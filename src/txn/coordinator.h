/* The two-phase coordinator (G10): it runs callers' transactions, and recovers those that any instance has left. */
#pragma once

#include "service/services.h"
#include "store/transactions.h"

#define TXN_MAX_REQUEST_BYTES MIB

typedef struct Coordinator Coordinator;
extern const ServiceType COORDINATOR_SERVICE;

/*
 * With a decided record, of which `finished` says whether every branch has ended, or with an error:
 * OUTBOX_ERROR_STALE if the id belongs to another request, and any other if the outcome is not known.
 * Called once, on any thread and maybe before coordinator_run returns. It must not block or call the coordinator.
 */
typedef void (*TxnDone)(const TxnRecord *record, bool finished, const GError *error, void *data);

/*
 * Any thread; never blocks. The request is {"name": ..., "params": {...}}, followed by a NUL, and is copied. Fails,
 * with nothing stored and no call to `done`, as OUTBOX_ERROR_USAGE or OUTBOX_ERROR_BUSY.
 */
bool coordinator_run(Coordinator *coordinator, const char *id, Bytes request, TxnDone done, void *data, GError **error);
