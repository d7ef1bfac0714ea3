/*
 * Looks for business rows that have no message. The rows are read first and the messages afterwards, so a message that
 * was committed with its row is always found, however new it is.
 */
#pragma once

#include "config/config.h"
#include "db/db.h"

typedef struct {
    int64_t since_us; /* 0 if the query takes no such time */
    size_t rows;      /* distinct keys that were looked for */
    /* The keys that surely have no message, in order. */
    GPtrArray *missing;
    /* Why there may be others, and what would help; or NULL. */
    const char *doubt, *remedy;
} Reconciliation;

void reconciliation_free(Reconciliation *reconciliation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reconciliation, reconciliation_free)

/* Does no I/O; errors are OUTBOX_ERROR_USAGE. */
bool reconcile_check(const ReconcileConfig *config, DbDialect dialect, GError **error);

/* users_db was opened with DB_OPEN_FOR_USERS. Both get other timeouts. It writes nothing. */
Reconciliation *reconcile_run(Db *db, Db *users_db, const ReconcileConfig *config, const RetentionConfig *retention,
                              GError **error);
