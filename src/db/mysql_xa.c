/* A transaction as an XA branch, up to its prepare. db/branch.c ends it. */
#include "db/mysql_driver.h"

static bool run_xa(Db *db, const char *verb, GError **error)
{
    g_autofree char *sql = g_strconcat("XA ", verb, " ", db->branch, NULL);
    return my_run_text(db, sql, NULL, error);
}

/* In one round trip. */
static bool run_pair(Db *db, const char *sql, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    if (!my_run_text(db, sql, NULL, error))
        return false;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_next_result, connection);
    return failed == 0 || my_fail(db, NULL, error);
}

/* On MariaDB, a lock with the branch's name tells others that its session is still there: see db/branch.c. */
bool my_begin_branch(Db *db, GError **error)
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
bool my_prepare_branch(Db *db, GError **error)
{
    const char *mode = db->keeps_branches ? "SET STATEMENT pseudo_slave_mode = 1 FOR " : "";
    g_autofree char *sql = g_strconcat("XA END ", db->branch, ";", mode, "XA PREPARE ", db->branch, NULL);
    return run_pair(db, sql, error);
}

/* After a deadlock the branch has ended already. */
bool my_undo_branch(Db *db)
{
    run_xa(db, "END", NULL);
    return run_xa(db, "ROLLBACK", NULL);
}

/* Users' statements are prepared, so each of them stays a single one. */
bool my_set_up_for_branches(Db *db, GError **error)
{
    MYSQL *connection = ((My *)db->state)->connection;
    int failed = 0;
    MY_AWAIT(db, connection, &failed, mysql_set_server_option, connection, MYSQL_OPTION_MULTI_STATEMENTS_ON);
    int limit_s = (int)DB_BRANCH_IDLE_LIMIT_S(db);
    g_autofree char *sql = g_strdup_printf("SET wait_timeout = %d, net_read_timeout = %d, net_write_timeout = %d"
                                           " /*!80029 , xa_detach_on_prepare = ON */",
                                           limit_s, limit_s, limit_s);
    return failed ? my_fail(db, NULL, error) : my_run_text(db, sql, NULL, error);
}
