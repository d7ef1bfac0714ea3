/* Statements about a list of ids that callers chose. */
#pragma once

#include "db/db.h"

#define ID_LIST_MAX 900 /* MariaDB turns a list of a thousand into a join, which may scan */

/*
 * Runs a query in which "id $1" matches these ids: 1 to ID_LIST_MAX texts with no space in them. `others`, which may be
 * NULL, are $2 and so on.
 */
DbRows *id_list_run(Db *db, const DbQuery *query, const GPtrArray *ids, const DbArg *others, GError **error);

/* The same, as db_change. */
int64_t id_list_change(Db *db, const DbQuery *query, const GPtrArray *ids, const DbArg *others, GError **error);

/* The texts of the first column, which the rows go on owning. */
GPtrArray *id_list_of(const DbRows *rows);
