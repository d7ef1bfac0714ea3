/* The settings of the release checklist. */
#pragma once

#include <stdint.h>

/* How long each may last before its check fails. */
typedef struct {
    int64_t idle_transaction_us;
    int64_t old_snapshot_us;
    int64_t stale_prepared_us;
    int64_t late_archival_us;
    int64_t unsent_alert_us;
} DoctorLimits;

typedef enum {
    MATCH_MSG_KEY,
    MATCH_IDEMPOTENCY_KEY,
} KeyMatch;

typedef struct {
    char *name;
    char *database; /* its name */
    char *query;
    char **topics; /* patterns; at least one */
    KeyMatch match;
    int64_t window_us;
    int64_t grace_us;
    int64_t every_us; /* or NEVER */
    int64_t timeout_us;
    int64_t max_rows;
} ReconcileConfig;
