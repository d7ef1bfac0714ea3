/*
 * The connections that run users' statements: a few for each database, each with a thread, made on demand and shared
 * by all routes. Any thread may call.
 */
#pragma once

#include "db/db.h"

typedef struct Targets Targets;
typedef struct Target Target;

/* One route's use of a target; zeroed at first, and the target's own. */
typedef struct {
    unsigned running;
    bool slow;
} Tenant;

typedef struct TargetJob TargetJob;
struct TargetJob {
    /* db is NULL if there is no connection for it, and `why_not` then says why. Returns whether it was slow. */
    bool (*run)(TargetJob *job, Db *db, const GError *why_not);
    void (*done)(TargetJob *job); /* may free the job and the tenant */
    Tenant *tenant;
    int64_t start_by_us; /* monotonic */
};

Targets *targets_new(void);

/* Interrupts what runs, and returns once every job is done. */
void targets_stop(Targets *targets);
void targets_free(Targets *targets);

/* It lasts as long as `targets`, and costs nothing while idle. */
Target *targets_get(Targets *targets, const char *url);

void target_submit(Target *target, TargetJob *job);

/* Whether transactions on this database have deadlocked of late. */
void target_note_deadlock(Target *target);
bool target_is_contended(Target *target);
