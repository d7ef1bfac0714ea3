/* PostgreSQL arrays as arguments, so that a statement's text is the same for any number of rows. */
#pragma once

#include "db/db.h"

/* Add exactly `count` values of that type. The statement must cast the argument to BIGINT[], TEXT[] or BYTEA[]. */
GString *db_array_new(DbArgType type, size_t count);
void db_array_add(GString *array, DbArg value);
DbArg db_array(const GString *array);

/* db_change with such an array for each column of `values`, which holds one row after another. */
int64_t db_change_by_columns(Db *db, const DbQuery *query, const DbArg *values, size_t rows, size_t columns,
                             GError **error);
