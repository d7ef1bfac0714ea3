#pragma once

#include "ops/databases.h"

/* As databases_each, with "routes" beside "databases". docs/commands.md lists the fields. */
Result *status_report(const Config *config, GError **error);
