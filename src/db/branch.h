/*
 * Branches of two-phase transactions: PREPARE TRANSACTION on PostgreSQL, XA on MySQL and MariaDB.
 * A name is at most 128 bytes, has no quote or backslash, and is used by no other branch on the server.
 */
#pragma once

#include "db/db.h"

/* As with DB_OPEN_FOR_USERS, and not for db_transact. `timeout_us` is that of the transactions, and never changes. */
Db *db_new_for_branches(const char *url, int64_t timeout_us, GError **error);

typedef enum {
    DB_BRANCH_UNDONE,
    DB_BRANCH_PREPARED,
    DB_BRANCH_UNKNOWN, /* it may be prepared, now or later */
} DbBranchFate;

/*
 * Runs work in a transaction, by a monotonic deadline, and prepares that. Sets the error unless it is prepared.
 * The work is one round of one script. Unless `awaited`, the script may return only once the branch is prepared, which
 * saves a round trip; if the work then fails, the branch is rolled back all the same.
 */
DbBranchFate db_branch_prepare(Db *db, const char *name, int64_t deadline_us, bool awaited, DbWork work, void *data,
                               GError **error);

/*
 * True once no such branch is prepared, whoever ended it. On MariaDB no other connection ends a branch while the one
 * that prepared it is open, so after db_branch_prepare, call either this or db_hang_up.
 */
bool db_branch_end(Db *db, const char *name, bool commit, GError **error);

/* The names of the prepared branches that this connection could end, also those of other programs. */
GPtrArray *db_branch_list(Db *db, GError **error);

/* Fails, with the reason, if the server cannot prepare branches or will not list them. */
bool db_branch_check(Db *db, GError **error);

/* Closes the connection. Also do so once it has been idle for its timeout, soon after which MySQL would. */
void db_hang_up(Db *db);
