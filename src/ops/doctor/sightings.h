/* Judges transactions that have been in some state for too long. */
#pragma once

#include "ops/doctor/exam.h"
#include "store/server.h"

typedef struct {
    bool (*look)(Db *db, int64_t age_us, Sighting *sighting, GError **error);
    const char *state;    /* "prepared" */
    const char *fixes[2]; /* by dialect, without SQLite */
} Lookout;

bool sightings_judge(Exam *exam, const Lookout *lookout, int64_t limit_us, GError **error);
