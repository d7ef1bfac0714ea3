/* Users' statements, with the fields that they bind. A program never changes once made, so any thread may use it. */
#pragma once

#include "db/db.h"

typedef struct Program Program;

/* statements: StatementConfig. Does no I/O; errors are OUTBOX_ERROR_USAGE. */
Program *program_new(DbDialect dialect, const GPtrArray *statements, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* Here and below, db was opened with DB_OPEN_FOR_USERS. Has the server prepare each statement, and runs none. */
bool program_check(const Program *program, Db *db, GError **error);

/* OUTBOX_ERROR_USAGE if a statement names a table that cannot roll back, where a retry would repeat its effect. */
bool program_check_tables(const Program *program, Db *db, GError **error);

/* Fails as program_run would before any statement ran, with APPLY_ERROR. */
bool program_accepts(const Program *program, const Message *message, GError **error);

/*
 * Inside a transaction, runs all the statements for each message in turn. After a failure it must be rolled back.
 * Errors are APPLY_ERROR or DB_ERROR, and quote no field's value.
 */
bool program_run(const Program *program, Db *db, const Message *const *messages, size_t count, GError **error);
