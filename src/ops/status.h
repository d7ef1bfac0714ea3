#pragma once

#include "ops/databases.h"
#include "store/report.h"

/* As databases_each, with "routes" beside "databases". docs/commands.md lists the fields. */
Result *status_report(const Config *config, GError **error);

/* Fills in one database's entry, with its own "routes", and returns what that was made from. */
Report *status_read(Db *db, const Config *config, const DatabaseConfig *database, Result *entry, GError **error);
