/* What the files of the MySQL driver share. */
#pragma once

#include "db/mysql_connect.h"
#include "db/statement_cache.h"

typedef struct {
    MyTarget target;
    MYSQL *connection;
    StatementCache cache;
    int64_t lock_wait_s; /* what the session is set to */
    bool spoiled;        /* a setting could not be put back, so the connection must not be used again */
    char *mark;          /* the name of a lock that only our latest session holds, or NULL */
    char *locked_branch; /* that of the latest branch, or NULL */
} My;

/* mysql_statement.c */
/* Sets the error from the statement, or from the connection if that is NULL, and returns false. */
bool my_fail(Db *db, MYSQL_STMT *prepared, GError **error);
/* rows may be NULL for a statement that returns none. */
bool my_run_text(Db *db, const char *sql, DbRows *rows, GError **error);
bool my_run_prepared(Db *db, const DbStatement *statement, DbRows *rows, GError **error);

/* mysql_xa.c */
bool my_set_up_for_branches(Db *db, GError **error);
bool my_begin_branch(Db *db, GError **error);
bool my_prepare_branch(Db *db, GError **error);
bool my_undo_branch(Db *db);
