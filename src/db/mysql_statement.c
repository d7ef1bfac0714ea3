/* Runs one statement, as text or prepared, and turns the answer into rows or an error. */
#include <errmsg.h>
#include <mysqld_error.h>
#include <string.h>

#include "db/mysql_driver.h"
#include "db/rows.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MYSQL_RES, mysql_free_result)

/* MySQL's own codes, which MariaDB's header lacks. */
#define MYSQL_LOCK_NOWAIT 3572
#define MYSQL_CLIENT_INTERACTION_TIMEOUT 4031

static DbError classify(unsigned code)
{
    switch (code) {
    case ER_DUP_ENTRY:
    case ER_DUP_ENTRY_WITH_KEY_NAME:
        return DB_ERROR_UNIQUE;
    case ER_NO_SUCH_TABLE:
        return DB_ERROR_NO_TABLE;
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
        return DB_ERROR_REFUSED;
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case ER_CHECKREAD:
    case MYSQL_LOCK_NOWAIT:
        return DB_ERROR_CONFLICT;
    case ER_OPTION_PREVENTS_STATEMENT:
    case ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
    case ER_READ_ONLY_MODE:
    case ER_OPEN_AS_READONLY:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_ERROR_DURING_COMMIT:
    case MYSQL_CLIENT_INTERACTION_TIMEOUT:
        return DB_ERROR_UNAVAILABLE;
    default:
        return IS_MYSQL_ERROR(code) || IS_MARIADB_ERROR(code) ? DB_ERROR_UNAVAILABLE : DB_ERROR_FAILED;
    }
}

bool my_fail(Db *db, MYSQL_STMT *prepared, GError **error)
{
    const My *my = db->state;
    /* A failed fetch leaves its error on the connection. */
    if (prepared != NULL && mysql_stmt_errno(prepared) == 0)
        prepared = NULL;
    unsigned code = prepared != NULL ? mysql_stmt_errno(prepared) : mysql_errno(my->connection);
    const char *state = prepared != NULL ? mysql_stmt_sqlstate(prepared) : mysql_sqlstate(my->connection);
    const char *text = prepared != NULL ? mysql_stmt_error(prepared) : mysql_error(my->connection);
    if (g_str_equal(state, DB_ROW_COUNT_STATE))
        return db_fail(error, DB_ERROR_ROW_COUNT, "a statement matched another number of rows than expected", NULL);
    db->deadlock_count += code == ER_LOCK_DEADLOCK;
    DbError kind = g_str_has_prefix(state, "08") ? DB_ERROR_UNAVAILABLE : classify(code);
    if (kind == DB_ERROR_UNAVAILABLE && !db_may_continue(db, error))
        return false;
    bool quotes_value = kind == DB_ERROR_UNIQUE || g_str_has_prefix(state, "22") ||
                        code == ER_TRUNCATED_WRONG_VALUE_FOR_FIELD || code == ER_INVALID_CHARACTER_STRING ||
                        code == ER_WRONG_VALUE_FOR_TYPE || code == ER_WRONG_VALUE;
    g_autofree char *cause = g_strndup(text, quotes_value ? strcspn(text, ":'\"") : strlen(text));
    g_autofree char *message = g_strdup_printf("%s (MySQL error %u)", g_strchomp(cause), code);
    const char *hint = code == ER_NET_PACKET_TOO_LARGE ? "raise the server's max_allowed_packet" : NULL;
    return db_fail(error, kind, message, kind == DB_ERROR_REFUSED ? DB_RIGHTS_HINT : hint);
}

bool my_run_text(Db *db, const char *sql, DbRows *rows, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_real_query, connection, sql, strlen(sql));
    if (failed || rows == NULL)
        return !failed || my_fail(db, NULL, error);

    rows->columns = mysql_field_count(connection);
    if (rows->columns == 0) {
        rows->changed = (int64_t)mysql_affected_rows(connection);
        return true;
    }
    g_autoptr(MYSQL_RES) result = mysql_use_result(connection);
    for (MYSQL_ROW row = NULL; result != NULL; rows->changed++) {
        MY_AWAIT(db, connection, &row, mysql_fetch_row, result);
        if (row == NULL)
            break;
        const unsigned long *lengths = mysql_fetch_lengths(result);
        for (size_t column = 0; column < rows->columns; column++)
            db_rows_add_copy(rows, row[column], lengths[column]);
    }
    return mysql_errno(connection) == 0 || my_fail(db, NULL, error);
}

typedef struct {
    char start[512]; /* a longer value is fetched again */
    unsigned long length;
    my_bool is_null;
} Field;

static bool add_field(DbRows *rows, MYSQL_STMT *prepared, unsigned column, const Field *field)
{
    if (field->is_null || field->length < sizeof field->start) {
        db_rows_add_copy(rows, field->is_null ? NULL : field->start, field->length);
        return true;
    }
    g_autofree char *whole = g_malloc(field->length);
    MYSQL_BIND bind = {.buffer_type = MYSQL_TYPE_BLOB, .buffer = whole, .buffer_length = field->length};
    if (mysql_stmt_fetch_column(prepared, &bind, column, 0) != 0)
        return false;
    db_rows_add_copy(rows, whole, field->length);
    return true;
}

static bool fetch_rows(const Db *db, MYSQL_STMT *prepared, DbRows *rows)
{
    g_autofree Field *fields = g_new0(Field, rows->columns);
    g_autofree MYSQL_BIND *binds = g_new0(MYSQL_BIND, rows->columns);
    for (size_t i = 0; i < rows->columns; i++) {
        binds[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING,
                                .buffer = fields[i].start,
                                .buffer_length = sizeof fields[i].start,
                                .length = &fields[i].length,
                                .is_null = &fields[i].is_null};
    }
    if (mysql_stmt_bind_result(prepared, binds))
        return false;
    for (int status = 0;; rows->changed++) {
        MY_AWAIT(db, ((My *)db->state)->connection, &status, mysql_stmt_fetch, prepared);
        if (status != 0 && status != MYSQL_DATA_TRUNCATED)
            return status == MYSQL_NO_DATA;
        for (unsigned column = 0; column < rows->columns; column++) {
            if (!add_field(rows, prepared, column, &fields[column]))
                return false;
        }
    }
}

static bool execute(const Db *db, MYSQL_STMT *prepared, GArray *parameters, DbRows *rows)
{
    g_autofree MYSQL_BIND *binds = g_new0(MYSQL_BIND, parameters->len);
    for (unsigned i = 0; i < parameters->len; i++) {
        DbArg *arg = &g_array_index(parameters, DbArg, i);
        if (arg->type == DB_ARG_INT)
            binds[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &arg->integer};
        else if (arg->bytes.data == NULL)
            binds[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_NULL};
        else
            binds[i] = (MYSQL_BIND){.buffer_type = arg->type == DB_ARG_TEXT      ? MYSQL_TYPE_STRING
                                                   : arg->type == DB_ARG_DECIMAL ? MYSQL_TYPE_NEWDECIMAL
                                                                                 : MYSQL_TYPE_LONG_BLOB,
                                    .buffer = (char *)arg->bytes.data,
                                    .buffer_length = arg->bytes.length};
    }
    int failed = mysql_stmt_bind_param(prepared, binds) != 0;
    if (!failed)
        MY_AWAIT(db, ((My *)db->state)->connection, &failed, mysql_stmt_execute, prepared);
    if (failed)
        return false;
    rows->columns = mysql_stmt_field_count(prepared);
    if (rows->columns > 0)
        return fetch_rows(db, prepared, rows);
    rows->changed = (int64_t)mysql_stmt_affected_rows(prepared);
    return true;
}

bool my_run_prepared(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    My *my = db->state;
    int failed = 0;
    MYSQL_STMT *prepared = statement_cache_take(&my->cache, statement->sql);
    if (prepared == NULL) {
        prepared = mysql_stmt_init(my->connection);
        if (prepared == NULL)
            return my_fail(db, NULL, error);
        MY_AWAIT(db, my->connection, &failed, mysql_stmt_prepare, prepared, statement->sql, strlen(statement->sql));
    }
    bool done = failed ? my_fail(db, prepared, error)
                       : db_check_placeholders(mysql_stmt_param_count(prepared), statement->parameters, error);
    if (done && !statement->prepare_only)
        done = execute(db, prepared, statement->parameters, rows) || my_fail(db, prepared, error);
    MYSQL_STMT *spare =
        done ? statement_cache_put(&my->cache, statement->sql, prepared, statement->from_user) : prepared;
    my_bool ignored = false;
    if (spare != NULL)
        MY_AWAIT(db, my->connection, &ignored, mysql_stmt_close, spare);
    return done;
}
