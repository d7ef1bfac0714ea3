/* Keeps this instance's leases on one database, and starts and ends the work that each stands for. */
#pragma once

#include "relay/source.h"

typedef struct Keeper Keeper;

Keeper *keeper_new(Source *source);
void keeper_free(Keeper *keeper);

/* The routes have changed. The first call starts the heartbeat. */
void keeper_review(Keeper *keeper);

void keeper_release(Keeper *keeper, const Lease *lease);
void keeper_leave(Keeper *keeper);
