/* How drivers fill a result: set `columns`, then add each cell, row by row. Only for src/db. */
#pragma once

#include "db/db.h"

struct DbRows {
    size_t columns;
    int64_t changed;
    void *source; /* the client library's result, where cells point into it */
    GDestroyNotify free_source;
    GArray *cells;
    GStringChunk *copies;
};

DbRows *db_rows_new(void);
void db_rows_add_int(DbRows *rows, int64_t value);
/* In both, NULL data is SQL's NULL. Borrowed data lies in `source` and is followed by a NUL. */
void db_rows_add_borrowed(DbRows *rows, const char *data, size_t length);
void db_rows_add_copy(DbRows *rows, const char *data, size_t length);

size_t db_rows_widest_bytes(const DbRows *rows);
