/*
 * One blocking connection to PostgreSQL, MySQL, MariaDB or SQLite, used by one thread at a time.
 *
 * It connects on first use and again after it broke, never in the middle of a transaction. Every call has a deadline,
 * and a connection that misses it, or turns out to be read-only, is dropped. Isolation is READ COMMITTED. Text goes
 * both ways as UTF-8, unchecked. On PostgreSQL a pooler may sit in between: there, nothing outlives a transaction.
 * db/branch.h has two-phase commit. On a fiber (db/fiber.h), a wait for the server lets the other fibers run.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/message.h"

#define DB_ERROR (db_error_quark())
GQuark db_error_quark(void);

/* Messages are one line, then maybe a hint, and hold neither a password nor a row's values. */
typedef enum {
    DB_ERROR_FAILED,
    DB_ERROR_UNAVAILABLE, /* no connection, or no answer in time; from a commit, the outcome is unknown */
    DB_ERROR_CONFLICT,    /* a deadlock or a lock that was not had in time: roll back and try again */
    DB_ERROR_UNIQUE,
    DB_ERROR_NO_TABLE,  /* also: an SQLite file that does not exist */
    DB_ERROR_REFUSED,   /* a wrong login or database, or a missing right: it lasts until somebody acts */
    DB_ERROR_ROW_COUNT, /* see db/script.h */
} DbError;

typedef enum {
    DB_POSTGRES,
    DB_MYSQL,
    DB_SQLITE,
} DbDialect;

typedef struct {
    DbDialect dialect;
    bool single_writer;     /* writers take turns, so ids commit in order, and ours keep the application's waiting */
    bool transactional_ddl; /* CREATE can be rolled back */
} DbTraits;

/*
 * One statement. $1, $2, ... stand for arguments, in any order, any number of times, or not at all. {name} stands for
 * a phrase from db/dialect.c. A dialect's own text is used in place of `sql` where it is set.
 */
typedef struct {
    const char *sql;
    const char *postgres;
    const char *mysql;
    const char *sqlite;
    /*
     * Queues defeat PostgreSQL's statistics, so its planner is held to index scans unless this is set.
     * It then also prefers any index that gives the ORDER BY to one that fits the WHERE. No setting keeps a
     * join from reading its inner table whole for each row: look rows up with LATERAL (... LIMIT 1) or = ANY.
     */
    bool may_scan;
    /* On MySQL, also see rows that are not committed. Only outside a transaction. */
    bool read_uncommitted;
    /* On PostgreSQL it has one text or a few, and its arguments keep their types, so db_keep_session may keep it
     * prepared. */
    bool recurs;
    /*
     * Nobody reads its rows or their count. In a PostgreSQL transaction it then costs no round trip: it is sent with
     * the next statement or the commit, and its failure becomes theirs, a unique violation as DB_ERROR_CONFLICT.
     */
    bool may_defer;
    /* It writes and locks nothing, so outside a transaction a kept PostgreSQL session sends it alone. */
    bool only_reads;
} DbQuery;

/*
 * For db_change_exactly: a condition with which PostgreSQL itself fails a statement unless a WITH query has that many
 * rows. The reason, which the server logs, has only small letters, spaces and underscores.
 */
#define DB_STALE_MARK "outboxd will look again, since "
#define DB_HAS_ROWS(rows, count, reason)                                                                               \
    "(SELECT CAST(CASE COUNT(*) WHEN " count " THEN 'true' ELSE '" DB_STALE_MARK reason "' END AS BOOLEAN) FROM " rows \
    ")"

typedef enum {
    DB_ARG_END,
    DB_ARG_NULL,
    DB_ARG_INT,
    DB_ARG_TEXT,
    DB_ARG_BYTES,
    DB_ARG_SQL,
    DB_ARG_DECIMAL, /* plain digits in `bytes`, to compute with; only in db/script.h */
    DB_ARG_ARRAY,   /* see db/array.h */
} DbArgType;

typedef struct {
    DbArgType type;
    int64_t integer;
    Bytes bytes;
} DbArg;

/* Arguments borrow their data. A NULL pointer gives SQL's NULL. */
DbArg db_null(void);
DbArg db_int(int64_t value);
DbArg db_text(const char *text);
DbArg db_text_bytes(Bytes text);
DbArg db_bytes(Bytes bytes);
/* Not bound but made part of the statement, its own $n and {name} included. Only for SQL that we wrote. */
DbArg db_sql(const char *fragment);

#define DB_ARGS(...) ((const DbArg[]){__VA_ARGS__, {DB_ARG_END}})

typedef struct Db Db;
typedef struct DbRows DbRows;

typedef enum {
    DB_OPEN_EXISTING,
    DB_OPEN_CREATE, /* SQLite: make the file if it is missing, and put it in WAL mode */
    /* For users' statements: the server's own planner settings, time zone, collation and sql_mode, but strict. */
    DB_OPEN_FOR_USERS,
} DbOpenMode;

/* Checks the URL (OUTBOX_ERROR_USAGE) and does no I/O. */
Db *db_new(const char *url, DbOpenMode mode, GError **error);
void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

const DbTraits *db_traits(const Db *db);

/* How long connecting, and each statement, may take; 10 s at first. A wait for a lock ends sooner, as a conflict. */
void db_set_timeout(Db *db, int64_t timeout_us);

/*
 * For work that is tried again as it is, such as moving a huge row: each statement that runs out of time doubles the
 * time for later ones, until none has needed more than the set time for a while.
 */
void db_set_growing_timeout(Db *db, int64_t timeout_us);

/* Ends a wait for a lock after this long, if that is sooner. */
void db_limit_lock_wait(Db *db, int64_t wait_us);

/*
 * For a connection that runs many short transactions; call it before the first. If it reaches PostgreSQL directly, it
 * makes its settings once and keeps the statements that recur prepared.
 */
void db_keep_session(Db *db);

/* Rises each time the server ends a transaction of this connection to break a deadlock. */
int64_t db_deadlock_count(const Db *db);

/* Any thread: makes the call in progress and every later one fail at once, as unavailable. Then wake its fiber. */
void db_interrupt(Db *db);

/*
 * A connection that only reads never learns that its server is no longer the primary. After this call, it is replaced
 * whenever the leader's is, and tries the leader's host first. The leader has the same URL, writes often, may be used
 * on another thread, and must outlive this one's last statement.
 */
void db_follow(Db *db, const Db *leader);

/* Rises each time a connection is made, as one also is after a row or statement of some megabytes. */
int64_t db_connection_count(const Db *db);

/* False once connected to a PostgreSQL database whose encoding cannot hold every character. */
bool db_stores_any_text(const Db *db);

/* For a remark such as an error: a copy, in ASCII if the database might refuse it. NULL for NULL. Free with g_free. */
char *db_storable_remark(const Db *db, const char *text);

/* args may be NULL. Outside a transaction, the statement commits by itself. */
DbRows *db_run(Db *db, const DbQuery *query, const DbArg *args, GError **error);

/* The number of rows that the statement matched or inserted, or -1. */
int64_t db_change(Db *db, const DbQuery *query, const DbArg *args, GError **error);

/*
 * OUTBOX_ERROR_STALE, with that reason, unless it changes that many rows. A query that may be deferred must see to that
 * itself on PostgreSQL, with DB_HAS_ROWS.
 */
bool db_change_exactly(Db *db, const DbQuery *query, const DbArg *args, int64_t count, const char *reason,
                       GError **error);

/* One statement, as it is: no arguments, no phrases. For DDL. */
bool db_run_verbatim(Db *db, const char *sql, GError **error);

/* The text with its {name} phrases written out. Free with g_free. */
char *db_expand(DbDialect dialect, const char *sql);

typedef bool (*DbWork)(Db *db, void *data, GError **error);

/*
 * Runs work in one write transaction, and commits durably if it returns true. After a conflict it runs work again, a
 * few times, so work must start from scratch each time. The server ends a transaction whose client is silent for
 * DB_IDLE_LIMIT_US, so that a frozen process cannot keep its locks (SQLite has no server to do that).
 * Once a statement has failed, the later ones fail in the same way and nothing is committed.
 */
#define DB_IDLE_LIMIT_US (2 * SECOND)
bool db_transact(Db *db, DbWork work, void *data, GError **error);

/* The same, leaving conflicts to the caller. */
bool db_transact_once(Db *db, DbWork work, void *data, GError **error);

/* Promises that the work will succeed if its next statement does, and write no more. The commit may then go with it. */
void db_commit_with_next(Db *db);

/* Rows outlive later statements and the connection. */
void db_rows_free(DbRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbRows, db_rows_free)

size_t db_rows_count(const DbRows *rows);
bool db_rows_is_null(const DbRows *rows, size_t row, size_t column);
/* Any whole number, a sum or a boolean too; 0 for NULL. */
int64_t db_rows_int(const DbRows *rows, size_t row, size_t column);
/* A text or binary column, followed by a NUL; NULL for NULL. */
Bytes db_rows_bytes(const DbRows *rows, size_t row, size_t column);
const char *db_rows_text(const DbRows *rows, size_t row, size_t column);
