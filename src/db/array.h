/* PostgreSQL arrays as arguments, so that a statement's text is the same for any number of rows. */
#pragma once

#include "db/db.h"

/*
 * db_change with an array for each column of `values`, which holds one row after another. The statement must cast
 * each to BIGINT[], TEXT[] or BYTEA[].
 */
int64_t db_change_by_columns(Db *db, const DbQuery *query, const DbArg *values, size_t rows, size_t columns,
                             GError **error);
