/* Judges the config and its live databases against the release checklist (docs/checklist.md). */
#pragma once

#include "config/config.h"
#include "ops/result.h"

/* Without the opt-in actions, nothing is written or sent. */
typedef struct {
    bool strict;             /* a warning fails too */
    bool test_alert;         /* send a test alert to every channel */
    const GPtrArray *probes; /* names of HTTP routes to send a test message twice; may be NULL */
    const char *probe_topic; /* NULL for the default, as is the next */
    const char *probe_payload;
} DoctorRequest;

/*
 * {"ok", "counts": {status: n}, "groups": [{"line", "group", "title", "status"}],
 *  "findings": [{"line", "group", "check", "title", "status", "database", "route", "subject", "evidence", "fix"}]}
 * Only wrong usage fails the call. Any thread.
 */
Result *doctor_report(const Config *config, const DoctorRequest *request, GError **error);
