/* MySQL and MariaDB through Connector/C's non-blocking calls. Only statements with parameters are prepared. */
#include "db/mysql_driver.h"
#include "db/rows.h"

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

static bool set_lock_wait(Db *db, GError **error)
{
    My *my = db->state;
    int64_t wait_s = MAX(db_lock_wait_us(db) / SECOND, 1);
    if (wait_s == my->lock_wait_s)
        return true;
    g_autofree char *sql =
        g_strdup_printf("SET innodb_lock_wait_timeout = %d, lock_wait_timeout = %d", (int)wait_s, (int)wait_s);
    if (!my_run_text(db, sql, NULL, error))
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
        !my_run_text(db, "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", NULL, error))
        return false;
    bool done = statement->parameters->len == 0 && !statement->from_user ? my_run_text(db, statement->sql, rows, error)
                                                                         : my_run_prepared(db, statement, rows, error);
    if (statement->read_uncommitted)
        my->spoiled = !my_run_text(db, READ_COMMITTED_SQL, NULL, NULL);
    return done;
}

static bool my_begin(Db *db, GError **error)
{
    return db->branch != NULL ? my_begin_branch(db, error) : my_run_text(db, BEGIN_SQL, NULL, error);
}

static bool end_transaction(Db *db, const char *command, GError **error)
{
    My *my = db->state;
    if (!my_run_text(db, command, NULL, error))
        return false;
    my->spoiled = !my_run_text(db, "SET " OUTSIDE_TRANSACTION, NULL, NULL);
    return true;
}

static bool my_commit(Db *db, GError **error)
{
    return db->branch != NULL ? my_prepare_branch(db, error) : end_transaction(db, "COMMIT", error);
}

static bool my_rollback(Db *db)
{
    return db->branch != NULL ? my_undo_branch(db) : end_transaction(db, "ROLLBACK", NULL);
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
    if (!my_run_text(db, sql, rows, NULL) || former == NULL || db_rows_count(rows) == 0 || db_rows_is_null(rows, 0, 0))
        return;
    g_autofree char *kill = g_strdup_printf("KILL %" G_GINT64_FORMAT, db_rows_int(rows, 0, 0));
    my_run_text(db, kill, NULL, NULL);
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
    return my_run_text(db, db->mode == DB_OPEN_FOR_USERS ? USERS_SESSION_SQL : OWN_SESSION_SQL, NULL, error) &&
           my_run_text(db, READ_COMMITTED_SQL, NULL, error) && (!db->for_branches || my_set_up_for_branches(db, error));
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
