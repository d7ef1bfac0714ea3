#include <endian.h>
#include <libpq-fe.h>
#include <string.h>

#include "driver.h"

#define BINARY 1
#define BYTEA_OID 17
#define BIGINT_OID 20

/* Only the first line of the server's error is passed on: its detail can quote the row. */
static OutboxStatus report_failure(PGconn *connection, const PGresult *result, OutboxError *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    bool retry =
        state != NULL && (strcmp(state, "40001") == 0 || strcmp(state, "40P01") == 0 || strcmp(state, "55P03") == 0);
    return report(error, retry ? OUTBOX_RETRY : OUTBOX_FAILED, message != NULL ? message : PQerrorMessage(connection));
}

static OutboxStatus require_transaction(PGconn *connection, OutboxError *error)
{
    switch (PQtransactionStatus(connection)) {
    case PQTRANS_INTRANS:
        return report_ok(error);
    case PQTRANS_IDLE:
        return report_no_transaction(error);
    case PQTRANS_INERROR:
        return report(error, OUTBOX_NO_TRANSACTION, "an earlier error has aborted the transaction\nhint: roll it back");
    case PQTRANS_ACTIVE:
        return report(error, OUTBOX_FAILED, "the connection is busy\nhint: read its results first");
    default:
        return report(error, OUTBOX_FAILED, "the connection is lost");
    }
}

/* Text goes as bytea too, so that client_encoding does not touch it. The statement reads it as UTF-8. */
static PGresult *execute(PGconn *connection, const Statement *statement)
{
    Oid types[MAX_VALUES];
    const char *data[MAX_VALUES];
    int lengths[MAX_VALUES], formats[MAX_VALUES];
    uint64_t integers[MAX_VALUES];
    for (unsigned i = 0; i < statement->count; i++) {
        const Value *value = &statement->values[i];
        integers[i] = htobe64((uint64_t)value->integer);
        Bytes bytes = value->integer != 0 ? (Bytes){(const char *)&integers[i], sizeof integers[i]} : value->bytes;
        types[i] = value->type == VALUE_INTEGER ? BIGINT_OID : BYTEA_OID;
        data[i] = bytes.data;
        lengths[i] = (int)bytes.length;
        formats[i] = BINARY;
    }
    return PQexecParams(connection, statement->sql, (int)statement->count, types, data, lengths, formats, BINARY);
}

static OutboxStatus run(void *connection, const Statement *statement, Outcome *outcome, OutboxError *error)
{
    OutboxStatus status = require_transaction(connection, error);
    if (status != OUTBOX_OK)
        return status;
    PGresult *result = execute(connection, statement);
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        status = report_failure(connection, result, error);
    else
        outcome->has_row = strcmp(PQcmdTuples(result), "1") == 0;
    if (PQntuples(result) == 1 && PQgetlength(result, 0, 0) == sizeof outcome->hash)
        memcpy(outcome->hash, PQgetvalue(result, 0, 0), sizeof outcome->hash);
    PQclear(result);
    return status;
}

OutboxDb outbox_postgres(PGconn *connection)
{
    static const OutboxDriver DRIVER = {OUTBOX_ENQUEUE_POSTGRES, OUTBOX_INBOX_CLAIM_POSTGRES,
                                        OUTBOX_INBOX_LOOKUP_POSTGRES, run};
    return (OutboxDb){&DRIVER, connection};
}
