/* Runs an operation on the config's databases. */
#pragma once

#include "config/config.h"
#include "db/db.h"
#include "ops/result.h"

/* The one of that name or, if name is NULL, the only one. */
const DatabaseConfig *databases_pick(const Config *config, const char *name, GError **error);

/* As db_new, with the database's name in the error. */
Db *databases_open(const DatabaseConfig *database, DbOpenMode mode, GError **error);

/* As schema_check, but a server that does not answer is given up on soon. */
bool databases_reach(Db *db, int64_t *installation, GError **error);

/* Adds its findings to entry, which has the database's "name". It runs on a thread of its own. */
typedef bool (*DatabaseWork)(Db *db, const DatabaseConfig *database, Result *entry, const void *data, GError **error);

/*
 * Works on the named database, or on all of them at once if name is NULL, and returns {"databases": [entry, ...]}.
 * An entry's "error" is null, or says why the work failed there. Only wrong usage fails the call, before any work.
 */
Result *databases_each(const Config *config, const char *name, DbOpenMode mode, DatabaseWork work, const void *data,
                       GError **error);

/* Joins the entries' lists of that name into one, beside "databases". */
void databases_gather(Result *result, const char *list);

/* Fails with the errors in such a result, if it has any: OUTBOX_ERROR_REFUSED if all were, else _INCOMPLETE. */
bool databases_succeeded(const Result *result, GError **error);
