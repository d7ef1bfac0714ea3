/* Reads a result that the server could not convert to UTF-8 as a whole. */
#include <string.h>

#include "db/postgres_driver.h"

static bool is_untranslatable(const GError *error)
{
    return error != NULL && g_str_has_suffix(error->message, "(SQLSTATE 22P05)");
}

static bool sends_only_ascii(const DbStatement *statement)
{
    for (unsigned i = 0; i < statement->parameters->len; i++) {
        const DbArg *arg = &g_array_index(statement->parameters, DbArg, i);
        for (size_t at = 0; arg->type == DB_ARG_TEXT && at < arg->bytes.length; at++) {
            if ((arg->bytes.data[at] & 0x80) != 0)
                return false;
        }
    }
    return g_str_is_ascii(statement->sql);
}

bool postgres_may_convert_singly(const Db *db, const DbStatement *statement, const GError *failure)
{
    return is_untranslatable(failure) && !db->in_transaction && sends_only_ascii(statement);
}

static bool convert_value(Db *db, PGresult *result, int row, int column, GError **error)
{
    static const DbQuery CONVERT = {"SELECT convert_from($1, getdatabaseencoding())"};
    const char *stored = PQgetvalue(result, row, column);
    if (PQftype(result, column) != OID_TEXT || g_str_is_ascii(stored))
        return true;
    g_auto(DbStatement) statement;
    db_statement_init(&statement, DB_POSTGRES, &CONVERT, DB_ARGS(db_bytes(text_bytes(stored))));
    g_autoptr(GError) failure = NULL;
    g_autoptr(PGresult) converted = postgres_execute(db, &statement, false, &failure);
    if (converted != NULL)
        return PQsetvalue(result, row, column, PQgetvalue(converted, 0, 0), PQgetlength(converted, 0, 0)) ||
               db_fail(error, DB_ERROR_FAILED, "out of memory", NULL);
    if (is_untranslatable(failure))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Encodings such as WIN1252 hold bytes that UTF-8 has no character for. Only the values with one stay as they are. */
PGresult *postgres_convert_singly(Db *db, const DbStatement *statement, GError **error)
{
    g_autoptr(PGresult) result = postgres_execute(db, statement, true, error);
    for (int row = 0; result != NULL && row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++) {
            if (!convert_value(db, result, row, column, error))
                return NULL;
        }
    }
    return g_steal_pointer(&result);
}
