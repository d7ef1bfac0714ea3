/* What db.c asks of a driver, and what it offers one. Only for src/db. */
#pragma once

#include <stdatomic.h>

#include "db/script.h"

/* What a MariaDB block raises for another number of rows than expected. */
#define DB_ROW_COUNT_STATE "45OBX"

/* A statement in its dialect's own words. */
typedef struct {
    char *sql;
    GArray *parameters; /* DbArg, in the order of the placeholders' numbers */
    bool may_scan;
    bool read_uncommitted;
    bool recurs;
    bool may_defer;
    bool only_reads;
    bool verbatim;
    bool from_user; /* as in db/script.h */
    bool prepare_only;
    bool ends_branch;    /* the driver may send the command to prepare the branch along with it */
    int64_t deadline_us; /* 0 for the usual one */
} DbStatement;

/* After an unavailable or refused error, or a failed rollback, db.c disconnects. */
typedef struct {
    DbTraits traits;
    /* The client library keeps a buffer as large as the largest row or statement that a connection has carried. */
    bool keeps_buffers;
    size_t state_size;
    bool (*configure)(Db *db, const char *url, GError **error);
    void (*release)(Db *db); /* undoes configure, even one that failed */
    bool (*connect)(Db *db, GError **error);
    void (*disconnect)(Db *db); /* never waits; also undoes a connect that failed */
    bool (*is_alive)(Db *db);   /* asked between transactions, so it must be cheap */
    bool (*begin)(Db *db, GError **error);
    bool (*run)(Db *db, const DbStatement *statement, DbRows *rows, GError **error);
    /* Gives a row count for each statement of each round. May be NULL. */
    bool (*run_pipelined)(Db *db, const DbScript *script, int64_t *counts, GError **error);
    bool (*commit)(Db *db, GError **error);
    bool (*rollback)(Db *db);
} DbDriver;

extern const DbDriver DB_POSTGRES_DRIVER;
extern const DbDriver DB_MYSQL_DRIVER;
extern const DbDriver DB_SQLITE_DRIVER;

typedef struct Explanation Explanation;

struct Db {
    const DbDriver *driver;
    void *state; /* the driver's; zeroed at first */
    DbOpenMode mode;
    int64_t timeout_us;
    int64_t lock_wait_limit_us;
    int64_t usual_timeout_us; /* what a growing timeout goes back to; else 0 */
    int64_t slow_at_us;       /* when a statement last took longer than that */
    int64_t deadline_us;      /* monotonic; of the driver call in progress */
    atomic_bool interrupted;
    int interrupt_fd;
    _Atomic int64_t connection_count;
    atomic_uint host; /* of several in the URL, the one that answered last */
    const Db *leader;
    int64_t leader_connection; /* its connection_count when we last connected */
    int64_t deadlock_count;
    bool connected;
    bool runs_blocks; /* BEGIN NOT ATOMIC ... END */
    bool narrow_encoding;
    bool carried_large_data;
    bool in_transaction;
    bool commits_with_next;
    bool keeps_session;
    bool for_branches;
    bool keeps_branches; /* a prepared one is left to its session, as on MariaDB */
    bool holds_branch;   /* a prepared one may be attached to this connection */
    const char *branch;  /* as an SQL literal, while the transaction is one: `commit` then only prepares it */
    int64_t branch_deadline_us;
    bool branch_is_awaited;    /* somebody wants to know as soon as its statements have run */
    bool prepare_is_out;       /* that command went with a statement, and may have taken effect */
    Explanation *explanation;  /* during db_plan */
    GError *transaction_error; /* the first failure in this transaction */
};

/* How long MySQL lets a connection for branches be silent: a prepared one waits for the others, and for the log. */
#define DB_BRANCH_IDLE_LIMIT_S(db) ((db)->timeout_us / SECOND + 3)

#define DB_LOGIN_HINT "check the URL's user, password and database, and that the server lets this user in"
#define DB_RIGHTS_HINT "`outboxd init --grants` shows the rights that each role needs"

DbRows *db_run_statement(Db *db, const DbStatement *statement, GError **error);

/* What db_run does during db_plan. It always fails. */
DbRows *db_explain_instead(Db *db, const DbStatement *statement, GError **error);

/* Ends every call of a driver, and takes its failure, which may be NULL. */
bool db_finish_call(Db *db, GError *failure, GError **error);

/* Fails unless the server found as many placeholders as the statement has parameters. */
bool db_check_placeholders(size_t found, const GArray *parameters, GError **error);

/* Sets a DB_ERROR, made one clean line, and returns false. The hint may be NULL. */
bool db_fail(GError **error, DbError code, const char *message, const char *hint);

/* False, as unavailable, once the deadline has passed or the connection is interrupted. */
bool db_may_continue(const Db *db, GError **error);

/* Waits for poll events on the socket and returns them, or 0 when it may not continue. */
int db_wait(const Db *db, int socket, int events, GError **error);

/* A server that speaks to an idle connection is closing it. */
bool db_socket_is_quiet(int socket);

int64_t db_lock_wait_us(const Db *db);

/* Refuses a URL in which part of a password would be taken for a host or database, and so be shown in errors. */
bool db_check_user_info(const char *url, GError **error);

void db_statement_init(DbStatement *statement, DbDialect dialect, const DbQuery *query, const DbArg *args);
void db_statement_clear(DbStatement *statement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DbStatement, db_statement_clear)

/* The text of a phrase, or NULL. */
const char *db_phrase(DbDialect dialect, const char *name, size_t length);
