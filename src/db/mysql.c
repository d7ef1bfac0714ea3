/* MySQL and MariaDB through Connector/C's non-blocking calls. Only statements with parameters are prepared. */
#include <errmsg.h>
#include <mysqld_error.h>
#include <string.h>

#include "db/mysql_connect.h"
#include "db/rows.h"
#include "db/statement_cache.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MYSQL_RES, mysql_free_result)

/* MySQL's own codes, which MariaDB's header lacks. */
#define MYSQL_LOCK_NOWAIT 3572
#define MYSQL_CLIENT_INTERACTION_TIMEOUT 4031

/* Only MariaDB has a limit for idle transactions, so the limits for idle connections are lowered while one is open. */
#define BEGIN_SQL "SET autocommit = 0, wait_timeout = 2, net_read_timeout = 2, net_write_timeout = 2"
#define OUTSIDE_TRANSACTION "autocommit = 1, wait_timeout = 28800, net_read_timeout = 30, net_write_timeout = 60"
G_STATIC_ASSERT(DB_IDLE_LIMIT_US == 2 * SECOND);

#define ANY_SESSION                                                           \
    "completion_type = 'NO_CHAIN', sql_safe_updates = 0, sql_select_limit = " \
    "18446744073709551615, " OUTSIDE_TRANSACTION
#define OWN_SESSION_SQL                                             \
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin, time_zone = '+00:00', " \
    "sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_UNSIGNED_SUBTRACTION', " ANY_SESSION
#define USERS_SESSION_SQL \
    "SET NAMES utf8mb4, sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES'), " ANY_SESSION

#define READ_COMMITTED_SQL "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

typedef struct {
    MyTarget target;
    MYSQL *connection;
    StatementCache cache;
    int64_t lock_wait_s; /* what the session is set to */
    bool spoiled;        /* a setting could not be put back, so the connection must not be used again */
    char *mark;          /* the name of a lock that only our latest session holds, or NULL */
    char *locked_branch; /* that of the latest branch, or NULL */
} My;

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

/* prepared may be NULL. */
static bool fail(Db *db, MYSQL_STMT *prepared, GError **error)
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

/* rows may be NULL for a statement that returns none. */
static bool run_text(Db *db, const char *sql, DbRows *rows, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_real_query, connection, sql, strlen(sql));
    if (failed || rows == NULL)
        return !failed || fail(db, NULL, error);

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
    return mysql_errno(connection) == 0 || fail(db, NULL, error);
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

static bool run_prepared(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    My *my = db->state;
    int failed = 0;
    MYSQL_STMT *prepared = statement_cache_take(&my->cache, statement->sql);
    if (prepared == NULL) {
        prepared = mysql_stmt_init(my->connection);
        if (prepared == NULL)
            return fail(db, NULL, error);
        MY_AWAIT(db, my->connection, &failed, mysql_stmt_prepare, prepared, statement->sql, strlen(statement->sql));
    }
    bool done = failed ? fail(db, prepared, error)
                       : db_check_placeholders(mysql_stmt_param_count(prepared), statement->parameters, error);
    if (done && !statement->prepare_only)
        done = execute(db, prepared, statement->parameters, rows) || fail(db, prepared, error);
    MYSQL_STMT *spare =
        done ? statement_cache_put(&my->cache, statement->sql, prepared, statement->from_user) : prepared;
    my_bool ignored = false;
    if (spare != NULL)
        MY_AWAIT(db, my->connection, &ignored, mysql_stmt_close, spare);
    return done;
}

static bool set_lock_wait(Db *db, GError **error)
{
    My *my = db->state;
    int64_t wait_s = MAX(db_lock_wait_us(db) / SECOND, 1);
    if (wait_s == my->lock_wait_s)
        return true;
    g_autofree char *sql =
        g_strdup_printf("SET innodb_lock_wait_timeout = %d, lock_wait_timeout = %d", (int)wait_s, (int)wait_s);
    if (!run_text(db, sql, NULL, error))
        return false;
    my->lock_wait_s = wait_s;
    return true;
}

static bool my_run(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    My *my = db->state;
    if (!set_lock_wait(db, error))
        return false;
    if (statement->read_uncommitted &&
        !run_text(db, "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", NULL, error))
        return false;
    bool done = statement->parameters->len == 0 && !statement->from_user ? run_text(db, statement->sql, rows, error)
                                                                         : run_prepared(db, statement, rows, error);
    if (statement->read_uncommitted)
        my->spoiled = !run_text(db, READ_COMMITTED_SQL, NULL, NULL);
    return done;
}

static bool run_xa(Db *db, const char *verb, GError **error)
{
    g_autofree char *sql = g_strconcat("XA ", verb, " ", db->branch, NULL);
    return run_text(db, sql, NULL, error);
}

/* In one round trip. */
static bool run_pair(Db *db, const char *sql, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    if (!run_text(db, sql, NULL, error))
        return false;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_next_result, connection);
    return failed == 0 || fail(db, NULL, error);
}

/* On MariaDB, a lock with the branch's name tells others that its session is still there: see db/branch.c. */
static bool begin_branch(Db *db, GError **error)
{
    My *my = db->state;
    if (!db->keeps_branches)
        return run_xa(db, "START", error);
    g_autofree char *former = g_steal_pointer(&my->locked_branch);
    my->locked_branch = g_strdup(db->branch);
    g_autofree char *sql = g_strdup_printf("DO RELEASE_LOCK(CONCAT(%s)), GET_LOCK(CONCAT(%s), 0);XA START %s",
                                           former != NULL ? former : db->branch, db->branch, db->branch);
    return run_pair(db, sql, error);
}

/* The mode, which replaying a binary log relies on, has MariaDB detach the branch at once: see db/branch.c. */
static bool prepare_branch(Db *db, GError **error)
{
    const char *mode = db->keeps_branches ? "SET STATEMENT pseudo_slave_mode = 1 FOR " : "";
    g_autofree char *sql = g_strconcat("XA END ", db->branch, ";", mode, "XA PREPARE ", db->branch, NULL);
    return run_pair(db, sql, error);
}

/* After a deadlock the branch has ended already. */
static bool undo_branch(Db *db)
{
    run_xa(db, "END", NULL);
    return run_xa(db, "ROLLBACK", NULL);
}

/* Users' statements are prepared, so each of them stays a single one. */
static bool set_up_for_branches(Db *db, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_set_server_option, connection, MYSQL_OPTION_MULTI_STATEMENTS_ON);
    int limit_s = (int)DB_BRANCH_IDLE_LIMIT_S(db);
    g_autofree char *sql = g_strdup_printf("SET wait_timeout = %d, net_read_timeout = %d, net_write_timeout = %d"
                                           " /*!80029 , xa_detach_on_prepare = ON */",
                                           limit_s, limit_s, limit_s);
    return failed ? fail(db, NULL, error) : run_text(db, sql, NULL, error);
}

static bool my_begin(Db *db, GError **error)
{
    return db->branch != NULL ? begin_branch(db, error) : run_text(db, BEGIN_SQL, NULL, error);
}

static bool end_transaction(Db *db, const char *command, GError **error)
{
    My *my = db->state;
    if (!run_text(db, command, NULL, error))
        return false;
    my->spoiled = !run_text(db, "SET " OUTSIDE_TRANSACTION, NULL, NULL);
    return true;
}

static bool my_commit(Db *db, GError **error)
{
    return db->branch != NULL ? prepare_branch(db, error) : end_transaction(db, "COMMIT", error);
}

static bool my_rollback(Db *db)
{
    return db->branch != NULL ? undo_branch(db) : end_transaction(db, "ROLLBACK", NULL);
}

static bool my_configure(Db *db, const char *url, GError **error)
{
    My *my = db->state;
    return my_target_parse(&my->target, url, error);
}

static void my_release(Db *db)
{
    My *my = db->state;
    my_target_clear(&my->target);
    g_free(my->mark);
    g_free(my->locked_branch);
}

/*
 * A statement that we gave up on goes on running, and keeps its transaction's locks. Its session is found by a named
 * lock, as its id may be another's after a restart. Not every server has such locks, so failures are let pass.
 */
static void replace_former_session(Db *db)
{
    My *my = db->state;
    g_autofree char *former = g_steal_pointer(&my->mark);
    my->mark = g_uuid_string_random();
    g_autofree char *sql =
        g_strdup_printf("SELECT IS_USED_LOCK('%s'), GET_LOCK('%s', 0)", former != NULL ? former : my->mark, my->mark);
    g_autoptr(DbRows) rows = db_rows_new();
    if (!run_text(db, sql, rows, NULL) || former == NULL || db_rows_count(rows) == 0 || db_rows_is_null(rows, 0, 0))
        return;
    g_autofree char *kill = g_strdup_printf("KILL %" G_GINT64_FORMAT, db_rows_int(rows, 0, 0));
    run_text(db, kill, NULL, NULL);
}

static bool my_connect(Db *db, GError **error)
{
    My *my = db->state;
    my->connection = my_new();
    my->lock_wait_s = 0;
    my->spoiled = false;
    if (!my_target_connect(&my->target, db, my->connection, error))
        return false;
    if (db->mode == DB_OPEN_FOR_USERS)
        replace_former_session(db);
    db->runs_blocks = db->keeps_branches = mariadb_connection(my->connection) != 0;
    return run_text(db, db->mode == DB_OPEN_FOR_USERS ? USERS_SESSION_SQL : OWN_SESSION_SQL, NULL, error) &&
           run_text(db, READ_COMMITTED_SQL, NULL, error) && (!db->for_branches || set_up_for_branches(db, error));
}

static void my_disconnect(Db *db)
{
    My *my = db->state;
    if (my->connection == NULL)
        return;
    /* With no time left, saying goodbye is tried but not waited for. */
    db->deadline_us = 0;
    for (int pending = mysql_close_start(my->connection); pending != 0;)
        pending = mysql_close_cont(my->connection, my_wait(db, my->connection, pending));
    my->connection = NULL;
    for (MYSQL_STMT *prepared; (prepared = statement_cache_evict(&my->cache)) != NULL;)
        mysql_stmt_close(prepared);
}

static bool my_is_alive(Db *db)
{
    const My *my = db->state;
    return !my->spoiled && db_socket_is_quiet((int)mysql_get_socket(my->connection));
}

const DbDriver DB_MYSQL_DRIVER = {
    .traits = {.dialect = DB_MYSQL},
    .keeps_buffers = true,
    .state_size = sizeof(My),
    .configure = my_configure,
    .release = my_release,
    .connect = my_connect,
    .disconnect = my_disconnect,
    .is_alive = my_is_alive,
    .begin = my_begin,
    .run = my_run,
    .commit = my_commit,
    .rollback = my_rollback,
};
