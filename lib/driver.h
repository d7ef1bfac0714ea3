/* What liboutbox asks of each database's library. Changing it changes the soname. */
#pragma once

#include <stdbool.h>

#include "core/message_row.h"
#include "sql/client_statements.h"
#include "status.h"

#define MAX_VALUES 7

typedef enum {
    VALUE_TEXT, /* UTF-8 */
    VALUE_BYTES,
    VALUE_INTEGER,
} ValueType;

typedef struct {
    ValueType type;
    Bytes bytes;     /* NULL for SQL's NULL */
    int64_t integer; /* 0 for SQL's NULL */
} Value;

typedef struct {
    const char *sql;
    const Value *values;
    unsigned count;
} Statement;

typedef struct {
    bool has_row;   /* one was inserted or selected */
    bool key_taken; /* the statement failed for a unique key, and the transaction goes on */
    unsigned char hash[OUTBOX_INBOX_HASH_BYTES]; /* the selected column */
} Outcome;

typedef struct OutboxDriver {
    const char *enqueue, *claim, *lookup;
    /* Refuses unless a transaction is open. The outcome starts as zeros. */
    OutboxStatus (*run)(void *connection, const Statement *statement, Outcome *outcome, OutboxError *error);
} OutboxDriver;

static inline OutboxStatus driver_run(OutboxDb db, Statement statement, Outcome *outcome, OutboxError *error)
{
    *outcome = (Outcome){0};
    return db.driver->run(db.handle, &statement, outcome, error);
}
