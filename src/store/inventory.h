/* Compares a database with the text of `init --print` and `init --grants`, so that there is no second list. */
#pragma once

#include "db/db.h"

typedef struct {
    size_t expected;
    GPtrArray *missing; /* their names */
    GPtrArray *repairs; /* statements, where one is short enough to show */
} Shortfall;

void shortfall_free(Shortfall *shortfall);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shortfall, shortfall_free)

Shortfall *inventory_tables(Db *db, GError **error);

/* Indexes and primary keys, of one table or, with NULL, of all. One that cannot be used counts as missing. */
Shortfall *inventory_indexes(Db *db, const char *table, GError **error);

/* What this account lacks of a role's rights, as "DELETE on outbox_log". It may stop after the first few. Not for
 * SQLite. */
Shortfall *inventory_rights(Db *db, const char *role, GError **error);

/* The names of outboxd's tables, as a set. */
GHashTable *inventory_own_tables(DbDialect dialect);

enum {
    TABLE_NAME,
    TABLE_FLAW, /* why its writes do not share a transaction's fate, such as "MyISAM" or "unlogged"; else NULL */
};

/* The tables of the database, the application's too. MySQL shows only those that the account has a right on. */
DbRows *inventory_storage(Db *db, GError **error);
