#include <sqlite3.h>
#include <string.h>

#include "driver.h"

static OutboxStatus report_failure(sqlite3 *connection, int code, OutboxError *error)
{
    int kind = code & 0xff; /* the application may have asked for extended codes */
    if (kind == SQLITE_NOMEM)
        return report_no_memory(error);
    bool retry = kind == SQLITE_BUSY || kind == SQLITE_LOCKED;
    return report(error, retry ? OUTBOX_RETRY : OUTBOX_FAILED, sqlite3_errmsg(connection));
}

/* A NULL pointer binds NULL. */
static int bind_value(sqlite3_stmt *prepared, int place, const Value *value)
{
    if (value->integer != 0)
        return sqlite3_bind_int64(prepared, place, value->integer);
    if (value->type == VALUE_TEXT)
        return sqlite3_bind_text(prepared, place, value->bytes.data, (int)value->bytes.length, SQLITE_STATIC);
    return sqlite3_bind_blob(prepared, place, value->bytes.data, (int)value->bytes.length, SQLITE_STATIC);
}

static int execute(sqlite3 *connection, sqlite3_stmt *prepared, const Statement *statement, Outcome *outcome)
{
    for (unsigned i = 0; i < statement->count; i++) {
        int code = bind_value(prepared, (int)i + 1, &statement->values[i]);
        if (code != SQLITE_OK)
            return code;
    }
    int code = sqlite3_step(prepared);
    if (code == SQLITE_DONE) {
        outcome->has_row = sqlite3_column_count(prepared) == 0 && sqlite3_changes(connection) == 1;
        return SQLITE_OK;
    }
    if (code != SQLITE_ROW)
        return code;
    const void *hash = sqlite3_column_blob(prepared, 0);
    if (hash == NULL)
        return SQLITE_NOMEM;
    if (sqlite3_column_bytes(prepared, 0) == sizeof outcome->hash)
        memcpy(outcome->hash, hash, sizeof outcome->hash);
    outcome->has_row = true;
    return SQLITE_OK;
}

static OutboxStatus run(void *connection, const Statement *statement, Outcome *outcome, OutboxError *error)
{
    if (sqlite3_get_autocommit(connection))
        return report_no_transaction(error);
    sqlite3_int64 applications_row = sqlite3_last_insert_rowid(connection);
    sqlite3_stmt *prepared = NULL;
    int code = sqlite3_prepare_v2(connection, statement->sql, -1, &prepared, NULL);
    if (code == SQLITE_OK)
        code = execute(connection, prepared, statement, outcome);
    OutboxStatus status = code == SQLITE_OK ? report_ok(error) : report_failure(connection, code, error);
    sqlite3_finalize(prepared);
    sqlite3_set_last_insert_rowid(connection, applications_row);
    return status;
}

OutboxDb outbox_sqlite(sqlite3 *connection)
{
    static const OutboxDriver DRIVER = {OUTBOX_ENQUEUE_SQLITE, OUTBOX_INBOX_CLAIM_SQLITE, OUTBOX_INBOX_LOOKUP_SQLITE,
                                        run};
    return (OutboxDb){&DRIVER, connection};
}
