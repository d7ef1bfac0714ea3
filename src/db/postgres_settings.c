/* The server's settings: made for each transaction, or once for a session that is ours alone. */
#include <netinet/in.h>

#include "db/postgres_driver.h"

#define DURABLE_SQL(local)                                                                                            \
    "SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', " local \
    ") END"

static void append_setting(GString *sql, const char *name, int64_t value, const char *local)
{
    g_string_append_printf(sql, ", set_config('%s', '%" G_GINT64_FORMAT "', %s)", name, value, local);
}

static bool queue_settings_for(const Db *db, bool may_scan, bool session)
{
    static const char *const PLANS[] = {"enable_seqscan",  "enable_bitmapscan", "enable_sort",
                                        "enable_hashjoin", "enable_mergejoin",  "enable_material"};
    Postgres *postgres = db->state;
    const char *local = session ? "false" : "true";
    g_autoptr(GString) sql = g_string_sized_new(1024);
    g_string_append(sql, session ? DURABLE_SQL("false") : DURABLE_SQL("true"));
    append_setting(sql, "statement_timeout", db->timeout_us / MILLISECOND, local);
    append_setting(sql, "lock_timeout", db_lock_wait_us(db) / MILLISECOND, local);
    /* This one ends a client that has stopped reading its result. */
    append_setting(sql, "tcp_user_timeout", DB_IDLE_LIMIT_US / MILLISECOND, local);
    if (db->in_transaction || session)
        append_setting(sql, "idle_in_transaction_session_timeout", DB_IDLE_LIMIT_US / MILLISECOND, local);
    /* For reads without BEGIN: a serializable one could make an application's transaction fail. */
    if (session)
        g_string_append(sql, ", set_config('default_transaction_isolation', 'read committed', false)");
    /* Or statements that we gave up on would go on running, and keep their locks. Not every system has it. */
    if (db->mode == DB_OPEN_FOR_USERS && PQserverVersion(postgres->connection) >= 140000)
        g_string_append_printf(sql,
                               ", CASE WHEN version() LIKE '%%linux%%' "
                               "THEN set_config('client_connection_check_interval', '500', %s) END",
                               local);
    if (db->mode != DB_OPEN_FOR_USERS) {
        /* A plan that needs a disabled step looks costly enough to compile and to run in parallel. */
        append_setting(sql, "jit", false, local);
        append_setting(sql, "max_parallel_workers_per_gather", 0, local);
        for (size_t i = 0; i < G_N_ELEMENTS(PLANS); i++)
            append_setting(sql, PLANS[i], may_scan, local);
    }
    postgres->timeout_us = db->timeout_us;
    postgres->may_scan = may_scan;
    return postgres_queue(postgres, sql->str);
}

static bool queue_settings(const Db *db, bool may_scan)
{
    return queue_settings_for(db, may_scan, db->for_branches && ((Postgres *)db->state)->kept != NULL);
}

bool postgres_session_suits(const Db *db, bool may_scan)
{
    const Postgres *postgres = db->state;
    return postgres->kept != NULL && !may_scan && db->timeout_us == postgres->session_timeout_us;
}

bool postgres_queue_begin(const Db *db, bool may_scan)
{
    Postgres *postgres = db->state;
    if (!postgres_queue(postgres, "BEGIN ISOLATION LEVEL READ COMMITTED"))
        return false;
    /* Preparing and ending a branch always wait for the disk. */
    if (postgres->kept != NULL && db->for_branches)
        return true;
    if (!postgres_session_suits(db, may_scan))
        return queue_settings(db, may_scan);
    postgres->timeout_us = db->timeout_us;
    postgres->may_scan = false;
    /* Each time, since a reload of the server may change it. */
    return postgres_queue_kept(postgres, &(DbStatement){.sql = DURABLE_SQL("true")});
}

bool postgres_queue_preamble(const Db *db, const DbStatement *statement)
{
    const Postgres *postgres = db->state;
    if (!postgres_has_begun(postgres))
        return postgres_queue_begin(db, statement->may_scan);
    bool unsettled = (postgres->may_scan != statement->may_scan && db->mode != DB_OPEN_FOR_USERS) ||
                     postgres->timeout_us != db->timeout_us;
    return !unsettled || queue_settings(db, statement->may_scan);
}

/* -1 for a Unix socket. */
static int local_port(const PGconn *connection)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    if (getsockname(PQsocket(connection), &address.any, &(socklen_t){sizeof address}) != 0)
        return 0;
    if (address.any.sa_family == AF_UNIX)
        return -1;
    return g_ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

/* Most poolers make up a process id for their client. One that passes a real one on still has a port of its own. */
bool postgres_keep_session_if_direct(Db *db, GError **error)
{
    Postgres *postgres = db->state;
    g_autofree char *sql =
        g_strdup_printf("SELECT WHERE pg_backend_pid() = %d AND COALESCE(inet_client_port(), -1) = %d",
                        PQbackendPID(postgres->connection), local_port(postgres->connection));
    int64_t direct = 0;
    if (!postgres_queue(postgres, sql))
        return postgres_fail_with_connection(postgres->connection, error);
    if (!postgres_exchange(db, (Wanted){1, .counts = &direct, .count = 1}, error))
        return false;
    if (direct == 0)
        return true;
    postgres->kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    /* A timeout that has grown will shrink again, and the session should suit it then. */
    int64_t timeout_us = db->timeout_us;
    db->timeout_us = postgres->session_timeout_us = db->usual_timeout_us != 0 ? db->usual_timeout_us : timeout_us;
    bool queued = queue_settings_for(db, db->for_branches, true);
    db->timeout_us = timeout_us;
    return queued ? postgres_exchange(db, (Wanted){0}, error)
                  : postgres_fail_with_connection(postgres->connection, error);
}
