/* The user's query of a `reconcile` entry. */
#pragma once

#include "config/config.h"
#include "db/db.h"

/*
 * The statement to run, with its times written in and bounded to max_rows + 1 rows, whose first column is text.
 * Errors are OUTBOX_ERROR_USAGE. Free with g_free.
 */
char *reconcile_query(const ReconcileConfig *config, DbDialect dialect, int64_t since_us, int64_t until_us,
                      bool *uses_since, GError **error);
