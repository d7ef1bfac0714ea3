#pragma once

#include "ops/databases.h"

/* Adds the figures of half messages and of transactions to the entry, if the config keeps them in that database. */
bool undecided_read(Db *db, const Config *config, const DatabaseConfig *database, Result *entry, GError **error);
