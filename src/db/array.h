/* A PostgreSQL array as one argument, so that a statement's text is the same for any number of rows. */
#pragma once

#include "db/db.h"

/* Of DB_ARG_INT, DB_ARG_TEXT or DB_ARG_BYTES. The statement must cast it to BIGINT[], TEXT[] or BYTEA[]. */
GString *db_array_new(DbArgType type, size_t count);

/* Call it `count` times, each with a value of that type or a NULL. */
void db_array_add(GString *array, DbArg value);

DbArg db_array(const GString *array);

/* db_change with an array for each column of `values`, which holds one row after another. */
int64_t db_change_by_columns(Db *db, const DbQuery *query, const DbArg *values, size_t rows, size_t columns,
                             GError **error);
