/* Makes and checks the tables of sql/. */
#pragma once

#include "db/db.h"

#define SCHEMA_VERSION 1

/*
 * Creates what is missing. Many may run at once, and one that was killed is finished by the next. A current schema is
 * only read. *changed is true for the one call that completed the schema.
 */
bool schema_install(Db *db, bool *changed, GError **error);

/* A schema that is missing or of another version is OUTBOX_ERROR_FAILED; other failures stay DB_ERROR. */
bool schema_check(Db *db, int64_t *installation, GError **error);

/* Fails, with a hint, for an SQLite file that is not in WAL mode (G5). */
bool schema_check_journal(Db *db, GError **error);

/* What schema_install runs, as a script. Free with g_free. */
char *schema_print(DbDialect dialect);

/* A script that makes a role with the least rights for each kind of user. Free with g_free. */
char *schema_print_grants(DbDialect dialect);
