/* How many rows to ask for. MySQL reads a row whole even to tell its size, so the count follows what has been fitting.
 */
#pragma once

#include <glib.h>

#define BATCH_FIRST_ROWS ((size_t)16)
#define BATCH_MAX_ROWS ((size_t)2000)

/* Of the `offered` rows that a limit of `rows` gave, `fitted` were within the limit in bytes. */
static inline size_t batch_rows_next(size_t rows, size_t offered, size_t fitted)
{
    if (fitted < offered)
        return MIN(rows, 2 * fitted);
    return offered == rows ? MIN(4 * rows, BATCH_MAX_ROWS) : rows;
}
