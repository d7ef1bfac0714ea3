/* Looks for trouble that is a state of the database, not an event. One thread uses it. */
#pragma once

#include "alert/rules.h"
#include "store/catalog.h"

typedef struct {
    AlertKind kind;
    int64_t route_id;
    Sight sight; /* present, or unsure */
    char *cause;
} Finding;

/* Remembers since when it has seen each trouble. */
typedef struct Conditions Conditions;

Conditions *conditions_new(void);
void conditions_free(Conditions *conditions);

/* For when the database could not be watched: every grace period starts again. */
void conditions_reset(Conditions *conditions);

/* How many instances were alive at the last look; at least 1. */
int64_t conditions_instances(const Conditions *conditions);

typedef struct {
    const AlertThresholds *after;
    const Catalog *catalog;
    const GPtrArray *alerts;
    int64_t now_us; /* on the database's clock */
} Surroundings;

/* An array of Finding. What is not among them is absent. */
GArray *conditions_look(Conditions *conditions, Db *db, const Surroundings *surroundings, GError **error);
