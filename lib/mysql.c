#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <string.h>
#include <sys/socket.h>

#include "driver.h"

static OutboxStatus report_failure(unsigned code, const char *message, OutboxError *error)
{
    /* ER_CHECKREAD is MariaDB's serialization failure. */
    if (code == ER_LOCK_DEADLOCK || code == ER_LOCK_WAIT_TIMEOUT || code == ER_CHECKREAD)
        return report(error, OUTBOX_RETRY, message);
    return code == CR_OUT_OF_MEMORY ? report_no_memory(error) : report(error, OUTBOX_FAILED, message);
}

/*
 * The client learns the session's state only from a success. After a deadlock it still believes in the transaction
 * that the server has rolled back, and an INSERT would commit by itself. So the server is asked.
 */
static OutboxStatus require_transaction(MYSQL *connection, OutboxError *error)
{
    if (mysql_query(connection, "DO 0") != 0)
        return report_failure(mysql_errno(connection), mysql_error(connection), error);
    unsigned state = 0;
    mariadb_get_infov(connection, MARIADB_CONNECTION_SERVER_STATUS, &state);
    bool open = (state & SERVER_STATUS_IN_TRANS) != 0 || (state & SERVER_STATUS_AUTOCOMMIT) == 0;
    return open ? report_ok(error) : report_no_transaction(error);
}

/* Text is bound as a blob, which the server stores without converting it from the connection's character set. */
static MYSQL_BIND bind_value(const Value *value)
{
    if (value->integer != 0)
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = (void *)&value->integer};
    return (MYSQL_BIND){
        .buffer_type = value->bytes.data != NULL ? MYSQL_TYPE_BLOB : MYSQL_TYPE_NULL,
        .buffer = (void *)value->bytes.data,
        .buffer_length = value->bytes.length,
    };
}

static bool execute(MYSQL_STMT *prepared, const Statement *statement, Outcome *outcome)
{
    MYSQL_BIND values[MAX_VALUES];
    for (unsigned i = 0; i < statement->count; i++)
        values[i] = bind_value(&statement->values[i]);
    if (mysql_stmt_bind_param(prepared, values) != 0 || mysql_stmt_execute(prepared) != 0)
        return false;
    if (mysql_stmt_field_count(prepared) == 0) {
        outcome->has_row = mysql_stmt_affected_rows(prepared) == 1;
        return true;
    }
    MYSQL_BIND column = {
        .buffer_type = MYSQL_TYPE_BLOB, .buffer = outcome->hash, .buffer_length = sizeof outcome->hash};
    if (mysql_stmt_bind_result(prepared, &column) != 0)
        return false;
    int fetched = mysql_stmt_fetch(prepared);
    outcome->has_row = fetched == 0;
    return fetched == 0 || fetched == MYSQL_NO_DATA;
}

static OutboxStatus report_statement(MYSQL_STMT *prepared, OutboxError *error)
{
    return report_failure(mysql_stmt_errno(prepared), mysql_stmt_error(prepared), error);
}

static OutboxStatus run(void *connection, const Statement *statement, Outcome *outcome, OutboxError *error)
{
    MYSQL_STMT *prepared = mysql_stmt_init(connection);
    if (prepared == NULL)
        return report_no_memory(error);
    /* The check comes after preparing, which may reconnect. A prepared statement never runs in another session. */
    OutboxStatus status = mysql_stmt_prepare(prepared, statement->sql, strlen(statement->sql)) == 0
                              ? require_transaction(connection, error)
                              : report_statement(prepared, error);
    if (status == OUTBOX_OK && !execute(prepared, statement, outcome)) {
        outcome->key_taken = mysql_stmt_errno(prepared) == ER_DUP_ENTRY;
        status = report_statement(prepared, error);
    }
    /* The client has lost its place in the server's answer, and the caller's ROLLBACK could wait for ever. */
    if (status == OUTBOX_NO_MEMORY)
        shutdown(mysql_get_socket(connection), SHUT_RDWR);
    mysql_stmt_close(prepared);
    return status;
}

OutboxDb outbox_mysql(MYSQL *connection)
{
    static const OutboxDriver DRIVER = {OUTBOX_ENQUEUE_MYSQL, OUTBOX_INBOX_CLAIM_MYSQL, OUTBOX_INBOX_LOOKUP_MYSQL, run};
    return (OutboxDb){&DRIVER, connection};
}
