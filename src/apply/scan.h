/* Finds the :names in a statement that a user wrote, by its dialect's rules for strings, comments and quoted names. */
#pragma once

#include "db/script.h"

typedef enum {
    USE_OTHER,
    USE_COMPARED, /* it may be an operand of <, <=, > or >= */
    USE_COMPUTED, /* or of arithmetic */
} Use;

typedef struct {
    char *name;  /* as written, without the colon */
    char **path; /* each step is '.' and a member's name, '[' and an index, or '@' and a word */
    Use use;
} Placeholder;

GArray *placeholders_new(void);

/*
 * Fills in the statement, whose sql the caller frees, and appends its placeholders. Refuses, as OUTBOX_ERROR_USAGE,
 * all but one statement that cannot end a transaction.
 */
bool scan_statement(DbDialect dialect, const char *text, int64_t expect_rows, DbUserSql *statement,
                    GArray *placeholders, GError **error);
