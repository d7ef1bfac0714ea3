/* Checks of a database as a whole. */
#pragma once

#include "model.h"

/* outbox_status shows every message on every route that takes it, once, and as the model has it (G1, G2). */
void audit_status(Model *model);

/* What the config's routes have yet to do, or NULL if each message has ended or waits for a dead one. Free it. */
char *audit_backlog(Model *model, const Config *config);

/* With that config in every process: which lease is not where it should be, or NULL. Free it. */
char *audit_leases(Model *model, const Config *config);

/* The messages from this id on were delivered to every route that the config gives them. */
void audit_probes(Model *model, const Config *config, int64_t first_id, int64_t last_id);
