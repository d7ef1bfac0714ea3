/*
 * One database: the real schema on in-memory SQLite, behind the real driver. Every actor uses the same connection,
 * since no transaction is ever interrupted by another. Triggers tell the model of each row that is written.
 */
#pragma once

#include <sqlite3.h>

#include "db/db.h"
#include "world.h"

typedef enum {
    TABLE_MESSAGE,
    TABLE_LOG,
    TABLE_ARCHIVE,
    TABLE_ROUTE,
    TABLE_FILTER,
    TABLE_INSTANCE,
    TABLE_LEASE,
    TABLE_RETRY,
    TABLE_DEAD,
    TABLE_HISTORY,
    TABLE_ALERT,
    TABLES,
} Table;

typedef enum {
    INSERTED,
    UPDATED,
    DELETED,
} Verb;

typedef struct {
    Table table;
    Verb verb;
    int64_t values[5]; /* of the columns that database.c lists for the table */
} Write;

struct Database {
    int index;
    Db *db;
    sqlite3 *sqlite;
    sqlite3_stmt *enqueue;
    int64_t installation;
    GArray *writes; /* Write: not committed yet */
    struct Model *model;

    int64_t down_until_us;
    int64_t flaky_until_us;
    int64_t statements_to_failure; /* the statement that brings it to 0 fails */
};

Database *database_new(int index);
void database_free(Database *database);

/* Rounded as SQLite's is. */
int64_t database_now(void);

/* For the simulator's own statements, which must not fail. */
void database_execute(Database *database, const char *sql);
DbRows *database_query(Database *database, const char *sql);

/* Has the model check what was just committed. `writer` is NULL for an application or an operator. */
void database_committed(Database *database, const Process *writer);
void database_roll_back(Database *database);
