/* Two-phase transactions, for operators. docs/transactions.md lists the fields. */
#pragma once

#include "ops/databases.h"

#define TRANSACTION_LIST_DEFAULT_LIMIT 100
#define TRANSACTION_LIST_MAX_LIMIT 10000
#define TRANSACTIONS_OFF "two-phase transactions are not turned on\nhint: add \"transactions\" to the config"

/* As databases_each, for the database with the log, with the unfinished "transactions" beside "databases". */
Result *transaction_list(const Config *config, int64_t limit, GError **error);

/* These give one transaction. OUTBOX_ERROR_MISSING if the log has no such id. */
Result *transaction_show(const Config *config, const char *id, GError **error);

/*
 * Aborts it if it is undecided, and tries now to end every branch as the log says. With `abandon`, recovery then stops
 * trying, whatever is left.
 */
Result *transaction_resolve(const Config *config, const char *id, bool abandon, GError **error);
