/* From a PostgreSQL URL to a non-blocking connection to a server that can be written to. */
#pragma once

#include <libpq-fe.h>

#include "db/driver.h"

typedef struct {
    PQconninfoOption *options;
    bool sql_ascii;
} PostgresTarget;

bool postgres_target_parse(PostgresTarget *target, const char *url, GError **error);
void postgres_target_clear(PostgresTarget *target);
PGconn *postgres_target_connect(PostgresTarget *target, Db *db, GError **error);
