#include "metrics/undecided.h"

#include "config/transactions.h"
#include "store/half_queues.h"
#include "store/transactions.h"

static bool set_count(Result *entry, const char *key, int64_t count)
{
    result_set_int(entry, key, count);
    return count >= 0;
}

static bool read_halves(Db *db, Result *entry, GError **error)
{
    return set_count(entry, "half_reserved", half_count(db, HALF_RESERVED, error)) &&
           set_count(entry, "half_unanswered", half_count(db, HALF_UNANSWERED, error));
}

static bool read_transactions(Db *db, Result *entry, GError **error)
{
    g_autoptr(GPtrArray) oldest = txn_log_unfinished(db, false, 1, error);
    if (oldest == NULL)
        return false;
    const TxnRecord *record = oldest->len > 0 ? oldest->pdata[0] : &(TxnRecord){.created_at_us = NEVER};
    result_set_age(entry, "transaction_oldest_age_seconds", record->created_at_us, record->read_at_us);
    return set_count(entry, "transactions", txn_log_count_unfinished(db, 0, error));
}

bool undecided_read(Db *db, const Config *config, const DatabaseConfig *database, Result *entry, GError **error)
{
    bool has_halves = config->half != NULL && g_str_equal(config->half->database, database->name);
    bool has_log = config->transactions != NULL && g_str_equal(config->transactions->database, database->name);
    return (!has_halves || read_halves(db, entry, error)) && (!has_log || read_transactions(db, entry, error));
}
