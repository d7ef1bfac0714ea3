/*
 * What one database holds, and what its routes' destinations have seen. commits.h, offers.h and audit.h judge by it.
 * Of the product's logic they use only the hash of a key and the layout of an id.
 */
#pragma once

#include "producer.h"

#define MAX_SHARDS 8

/* One entry of the log on one route. */
typedef struct {
    bool retry, dead, history; /* the rows that it has */
    bool holds;

    bool discarded; /* ever */
    bool adopted;   /* it had found no route, and a replay gave it this one */
    bool offered, failed, acknowledged;
    int64_t cleared_at_us;  /* when it was first acknowledged, discarded or let pass */
    bool earlier_are_clear; /* all before it of its key; saves looking again */
} Track;

typedef struct {
    bool exists;
    int64_t owner_id, token, position;
} HeldBy;

typedef struct {
    int64_t id;
    int index; /* in its name */
    int64_t shards;
    int64_t began_after; /* what a rewind brings from before this seq has no order */
    bool paused, dropped;
    int64_t changed_at_us; /* when a command last changed its row or took its leases */
    GArray *filters;       /* model.c's */
    GArray *tracks;        /* Track, by seq */
    HeldBy leases[MAX_SHARDS];
} ModelRoute;

typedef struct {
    Produced *message;
    int64_t key_hash;
    bool deleted; /* by retention */
    int copies;   /* in the log and the archive */
} Entry;

typedef struct Model {
    Database *database;
    GArray *entries;   /* Entry, by seq */
    GPtrArray *routes; /* ModelRoute, by id; the first stands for "no route" */
    HeldBy sequencer, archiver;
    GArray *instances; /* model.c's */
} Model;

Model *model_new(Database *database);
void model_free(Model *model);

void model_load_routes(Model *model);
void model_set_instance(Model *model, int64_t id, int64_t expires_at_us, const Process *writer);
bool model_is_alive(const Model *model, int64_t instance_id);

int64_t model_head(const Model *model);
Entry *model_entry(const Model *model, int64_t seq);
Track *model_track(ModelRoute *route, int64_t seq);
bool model_takes(const Model *model, const ModelRoute *route, int64_t seq);
/* The same, or it was adopted. */
bool model_owes(const Model *model, ModelRoute *route, int64_t seq);
HeldBy *model_lease_for(const Model *model, ModelRoute *route, int64_t seq);
bool model_is_owner(const Model *model, const HeldBy *lease, const Process *process);

/* The newest route with this index in its name, which may have been dropped; or NULL. */
ModelRoute *model_route(const Model *model, int index);

bool patterns_match(char *const *patterns, const char *topic);
void track_clear(Track *track);
