/* How many rows to ask for. MySQL reads a row whole even to tell its size, so the count follows what has been fitting.
 */
#pragma once

#include "config/config.h"

#define BATCH_FIRST_ROWS ((size_t)16)
#define MOVE_MAX_ROWS ((size_t)5000)
#define READ_MAX_ROWS ((size_t)2000)

#define READ_MAX_BYTES (2 * MIB)
#define BATCH_MAX_SHARES 8 /* smaller batches would cost more time than they save memory */
/* Even for a window with less room, since most entries may be for other routes. */
#define READ_MIN_BYTES (READ_MAX_BYTES / BATCH_MAX_SHARES)

/* All databases may be read at once, so they share a limit. */
static inline size_t batch_share(size_t limit, const Config *config)
{
    return limit / MIN(config->databases->len, BATCH_MAX_SHARES);
}

/* Of the `offered` rows that a limit of `rows` gave, `fitted` were within the limit in bytes. */
static inline size_t batch_rows_next(size_t rows, size_t offered, size_t fitted, size_t max_rows)
{
    if (fitted < offered)
        return MIN(rows, 2 * fitted);
    return offered == rows ? MIN(4 * rows, max_rows) : rows;
}
