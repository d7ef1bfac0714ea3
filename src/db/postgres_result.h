/* Turns PostgreSQL's answers into rows and errors. */
#pragma once

#include <libpq-fe.h>

#include "db/db.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

enum {
    OID_UNKNOWN = 0,
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_NUMERIC = 1700,
};

/* Both set the error and return false. */
bool postgres_fail_with_connection(const PGconn *connection, GError **error);
/* `may_be_stale` is for statements that can have DB_HAS_ROWS, and so are not a user's. */
bool postgres_fail_with_result(const PGconn *connection, const PGresult *result, bool may_be_stale, GError **error);

bool postgres_is_deadlock(const PGresult *result);
int64_t postgres_row_count(PGresult *result);

/* Takes over the result, whose values are in binary format. */
void postgres_take_rows(DbRows *rows, PGresult *result);
