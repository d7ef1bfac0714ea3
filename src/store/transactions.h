/* The log of two-phase transactions. Times are on its database's clock. */
#pragma once

#include "core/twophase.h"
#include "db/db.h"

#define TXN_HASH_BYTES 32
#define TXN_BATCH_ROWS 200 /* the most that the functions below take at once */
#define TXN_ABANDONED (-1)

typedef struct {
    char *id;
    int64_t attempt;
    char *name;
    uint8_t request_hash[TXN_HASH_BYTES];
    char *participants; /* one a line */
    TxnState state;
    char *reason;     /* or NULL, as is the next */
    char *last_error; /* why a branch has not ended */
    int64_t created_at_us;
    int64_t due_after_us;
    int64_t finished_at_us; /* 0 until then, or TXN_ABANDONED */
    int64_t read_at_us;
} TxnRecord;

TxnRecord *txn_record_copy(const TxnRecord *record);
void txn_record_free(TxnRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TxnRecord, txn_record_free)

/* Each returns the number of records that it changed, or -1. */

/* Leaves out those whose id is taken. */
int64_t txn_log_insert(Db *db, const TxnRecord *const *records, size_t count, GError **error);

/* Changes only undecided records of the same attempts. */
int64_t txn_log_decide(Db *db, const TxnRecord *const *records, size_t count, TxnState state, const char *reason,
                       GError **error);

/* Within a transaction, the number may be 0 whatever it changes. */
int64_t txn_log_finish(Db *db, const TxnRecord *const *records, size_t count, GError **error);

/* Stores its last_error, and has recovery come after a pause. With `reopen`, also if it was finished. */
int64_t txn_log_postpone(Db *db, const TxnRecord *record, int64_t pause_us, bool reopen, GError **error);

/* Ends recovery's attempts. The record is kept for ever, as the verdict on a branch that may yet turn up. */
int64_t txn_log_abandon(Db *db, const TxnRecord *record, GError **error);

/* Deletes up to TXN_BATCH_ROWS records that finished longer ago than that. */
int64_t txn_log_purge(Db *db, int64_t age_us, GError **error);

/* Each returns an array of TxnRecord. */

/* What the log has under the ids of these. */
GPtrArray *txn_log_read(Db *db, const TxnRecord *const *records, size_t count, GError **error);

/* The unfinished ones, oldest first; or only those that are due for recovery, longest due first. */
GPtrArray *txn_log_unfinished(Db *db, bool only_due, int64_t limit, GError **error);

/* Sets *found, to NULL if there is none. */
bool txn_log_find(Db *db, const char *id, TxnRecord **found, GError **error);

/* How many have been unfinished for longer than that, or -1. */
int64_t txn_log_count_unfinished(Db *db, int64_t age_us, GError **error);
