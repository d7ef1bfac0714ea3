/* Runs the config's `reconcile` queries beside the relay, and stores their alerts for the watchers to send. */
#pragma once

#include "service/services.h"

extern const ServiceType RECONCILE_SERVICE;

/* Whether a running instance with this config looks after the alerts of that entry in that database. */
bool reconciler_covers(const Config *config, const char *database, const char *name);
