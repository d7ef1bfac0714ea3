/* SQLite. Its busy and progress handlers keep the deadline. */
#include <errno.h>
#include <sqlite3.h>
#include <string.h>

#include "core/error.h"
#include "db/driver.h"
#include "db/rows.h"
#include "db/statement_cache.h"

#define STEPS_BETWEEN_DEADLINE_CHECKS 20000
#define FILE_HINT "check the path, and that this user may write to both the file and its directory"

typedef struct {
    char *path;
    sqlite3 *connection;
    StatementCache cache;
} Sqlite;

static DbError classify(int code, const char *message)
{
    if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY || code == SQLITE_CONSTRAINT_ROWID)
        return DB_ERROR_UNIQUE;
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return DB_ERROR_CONFLICT;
    case SQLITE_CANTOPEN:
    case SQLITE_NOTADB:
    case SQLITE_READONLY:
        return DB_ERROR_REFUSED;
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
        return DB_ERROR_UNAVAILABLE;
    default:
        return g_str_has_prefix(message, "no such table") ? DB_ERROR_NO_TABLE : DB_ERROR_FAILED;
    }
}

static bool fail(const Db *db, GError **error)
{
    const Sqlite *sqlite = db->state;
    int code = sqlite3_extended_errcode(sqlite->connection);
    if ((db->interrupted || code == SQLITE_INTERRUPT) && !db_may_continue(db, error))
        return false;
    const char *message = sqlite3_errmsg(sqlite->connection);
    DbError kind = classify(code, message);
    return db_fail(error, kind, message, kind == DB_ERROR_REFUSED ? FILE_HINT : NULL);
}

/* SQLite's own handler sleeps for up to 100 ms, and would seldom find a gap between a busy application's writes. */
static int wait_for_lock(void *data, int waits)
{
    const Db *db = data;
    if (db->interrupted || g_get_monotonic_time() >= db->deadline_us - db->timeout_us + db_lock_wait_us(db))
        return false;
    g_usleep((gulong)MIN(100 + 50 * (int64_t)waits, MILLISECOND));
    return true;
}

static int must_stop(void *db)
{
    return !db_may_continue(db, NULL);
}

static int bind_parameter(sqlite3_stmt *prepared, int number, const DbArg *arg)
{
    if (arg->type == DB_ARG_INT)
        return sqlite3_bind_int64(prepared, number, arg->integer);
    if (arg->type == DB_ARG_DECIMAL)
        return sqlite3_bind_double(prepared, number, g_ascii_strtod(arg->bytes.data, NULL));
    if (arg->type == DB_ARG_TEXT)
        return sqlite3_bind_text64(prepared, number, arg->bytes.data, arg->bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    return sqlite3_bind_blob64(prepared, number, arg->bytes.data, arg->bytes.length, SQLITE_STATIC);
}

static void add_row(DbRows *rows, sqlite3_stmt *prepared)
{
    int columns = sqlite3_column_count(prepared);
    rows->columns = (size_t)columns;
    for (int column = 0; column < columns; column++) {
        /* Any column may hold any type, so numbers too are kept as text. */
        int type = sqlite3_column_type(prepared, column);
        const char *data = type == SQLITE_BLOB ? sqlite3_column_blob(prepared, column)
                                               : (const void *)sqlite3_column_text(prepared, column);
        if (data == NULL && type == SQLITE_BLOB)
            data = "";
        db_rows_add_copy(rows, data, (size_t)sqlite3_column_bytes(prepared, column));
    }
}

/* parameters and rows may be NULL. */
static bool execute(Db *db, const char *sql, const GArray *parameters, DbRows *rows, GError **error)
{
    Sqlite *sqlite = db->state;
    sqlite3_stmt *prepared = statement_cache_take(&sqlite->cache, sql);
    if (prepared == NULL && sqlite3_prepare_v2(sqlite->connection, sql, -1, &prepared, NULL) != SQLITE_OK)
        return fail(db, error);

    int status = SQLITE_OK;
    for (unsigned i = 0; parameters != NULL && i < parameters->len && status == SQLITE_OK; i++)
        status = bind_parameter(prepared, (int)i + 1, &g_array_index(parameters, DbArg, i));
    while (status == SQLITE_OK || status == SQLITE_ROW) {
        status = sqlite3_step(prepared);
        if (status == SQLITE_ROW && rows != NULL)
            add_row(rows, prepared);
    }
    bool done = status == SQLITE_DONE || fail(db, error);
    if (rows != NULL)
        rows->changed =
            sqlite3_stmt_readonly(prepared) ? (int64_t)db_rows_count(rows) : sqlite3_changes64(sqlite->connection);
    sqlite3_reset(prepared);
    sqlite3_clear_bindings(prepared);
    sqlite3_finalize(statement_cache_put(&sqlite->cache, sql, prepared, false));
    return done;
}

static bool check(const Db *db, const char *sql, GError **error)
{
    const Sqlite *sqlite = db->state;
    sqlite3_stmt *prepared = NULL;
    bool valid = sqlite3_prepare_v2(sqlite->connection, sql, -1, &prepared, NULL) == SQLITE_OK || fail(db, error);
    sqlite3_finalize(prepared);
    return valid;
}

static bool sqlite_run(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    if (statement->prepare_only)
        return check(db, statement->sql, error);
    /* The progress handler is not called in a short statement, and a script has many. */
    if (!db_may_continue(db, error))
        return false;
    return execute(db, statement->sql, statement->parameters, rows, error);
}

static bool sqlite_begin(Db *db, GError **error)
{
    return execute(db, "BEGIN IMMEDIATE", NULL, NULL, error);
}

static bool sqlite_commit(Db *db, GError **error)
{
    return execute(db, "COMMIT", NULL, NULL, error);
}

static bool sqlite_rollback(Db *db)
{
    const Sqlite *sqlite = db->state;
    return sqlite3_get_autocommit(sqlite->connection) || execute(db, "ROLLBACK", NULL, NULL, NULL);
}

static bool sqlite_configure(Db *db, const char *url, GError **error)
{
    Sqlite *sqlite = db->state;
    const char *path = url + strlen(g_str_has_prefix(url, "sqlite://") ? "sqlite://" : "sqlite:");
    if (*path == '\0' || strchr(path, '?') != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "an SQLite URL takes a path and no options\n"
                           "hint: write sqlite:shop.db or sqlite:///var/lib/shop/shop.db");
    sqlite->path = g_strdup(path);
    return true;
}

static void sqlite_release(Db *db)
{
    Sqlite *sqlite = db->state;
    g_free(sqlite->path);
}

static bool prepare_connection(Db *db)
{
    const Sqlite *sqlite = db->state;
    sqlite3_busy_handler(sqlite->connection, wait_for_lock, db);
    sqlite3_progress_handler(sqlite->connection, STEPS_BETWEEN_DEADLINE_CHECKS, must_stop, db);
    int status =
        sqlite3_exec(sqlite->connection, "PRAGMA synchronous = FULL; PRAGMA cache_size = -1500", NULL, NULL, NULL);
    if (status == SQLITE_OK && db->mode == DB_OPEN_FOR_USERS)
        status = sqlite3_exec(sqlite->connection, "PRAGMA foreign_keys = ON", NULL, NULL, NULL);
    if (status != SQLITE_OK || db->mode != DB_OPEN_CREATE)
        return status == SQLITE_OK;
    /* Changing the mode upgrades a read lock, and for that SQLite does not call the busy handler. */
    int waits = 0;
    do
        status = sqlite3_exec(sqlite->connection, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    while (status == SQLITE_BUSY && wait_for_lock(db, waits++));
    return status == SQLITE_OK;
}

static bool sqlite_connect(Db *db, GError **error)
{
    Sqlite *sqlite = db->state;
    bool create = db->mode == DB_OPEN_CREATE;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(sqlite->path, &sqlite->connection, flags, NULL) == SQLITE_OK && prepare_connection(db))
        return true;

    bool missing = !create && sqlite3_system_errno(sqlite->connection) == ENOENT;
    const char *cause = missing ? "no such file" : sqlite3_errmsg(sqlite->connection);
    g_autofree char *message = g_strdup_printf("cannot open the SQLite database %s: %s", sqlite->path, cause);
    if (missing)
        return db_fail(error, DB_ERROR_NO_TABLE, message, "check the path, or create the file with `outboxd init`");
    if (db->interrupted)
        return fail(db, error);
    return db_fail(error, classify(sqlite3_extended_errcode(sqlite->connection), cause), message, FILE_HINT);
}

static void sqlite_disconnect(Db *db)
{
    Sqlite *sqlite = db->state;
    for (sqlite3_stmt *prepared; (prepared = statement_cache_evict(&sqlite->cache)) != NULL;)
        sqlite3_finalize(prepared);
    g_clear_pointer(&sqlite->connection, sqlite3_close);
}

/* Once the file is replaced, the application writes to the new one. */
static bool sqlite_is_alive(Db *db)
{
    const Sqlite *sqlite = db->state;
    int moved = false;
    sqlite3_file_control(sqlite->connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return !moved;
}

const DbDriver DB_SQLITE_DRIVER = {
    .traits = {.dialect = DB_SQLITE, .single_writer = true, .transactional_ddl = true},
    .state_size = sizeof(Sqlite),
    .configure = sqlite_configure,
    .release = sqlite_release,
    .connect = sqlite_connect,
    .disconnect = sqlite_disconnect,
    .is_alive = sqlite_is_alive,
    .begin = sqlite_begin,
    .run = sqlite_run,
    .commit = sqlite_commit,
    .rollback = sqlite_rollback,
};
