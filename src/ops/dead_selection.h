/* Turns what an operator asked for into walks over one database's dead letters. */
#pragma once

#include "ops/dead.h"
#include "store/dead.h"

/* Fails, naming it, on a route that does not exist or an id that no letter has. */
bool dead_selection_check(const Task *task, const DeadSelection *selection, GError **error);

typedef struct {
    DeadFilter filter;
    GArray *origins;
    GArray *route_ids; /* ascending */
} DeadScope;

/* It covers only letters that were dead when the work began. */
DeadScope dead_scope(const Site *site, const DeadSelection *selection);
void dead_scope_clear(DeadScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DeadScope, dead_scope_clear)
