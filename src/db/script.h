/* Runs statements that users wrote, on a connection opened with DB_OPEN_FOR_USERS. */
#pragma once

#include "db/db.h"

#define DB_ANY_ROWS (-1)

/* One statement that controls no transaction, sent as it is, with its dialect's own placeholders. */
typedef struct {
    char *sql;
    size_t parameter_count;
    int64_t expect_rows; /* that it must match or return, or DB_ANY_ROWS */
    bool only_writes;    /* it surely returns no rows */
} DbUserSql;

/* All the statements in order, once for each round. */
typedef struct {
    const DbUserSql *statements;
    size_t statement_count;
    size_t rounds;
    /* One for each placeholder of each round. A NUL follows each text, whose type PostgreSQL infers. */
    const DbArg *args;
} DbScript;

/*
 * Inside a transaction, with one deadline for the whole and in few round trips. Another number of rows than expected is
 * DB_ERROR_ROW_COUNT. With one round, an error names its statement. What a trigger raises may quote an argument.
 */
bool db_run_script(Db *db, const DbScript *script, GError **error);

/* Has the server prepare the statement, and runs nothing. Outside a transaction. */
bool db_check_statement(Db *db, const DbUserSql *statement, GError **error);

/* After a transaction whose script got no answer: has the server stop it, where it would not by itself. */
void db_abandon_script(Db *db);

/* Runs a query as it is, where the server refuses it any write. Use the connection for nothing but such queries. */
DbRows *db_read_for_user(Db *db, const char *sql, GError **error);
