#include "store/server.h"

#include <string.h>

#include "store/numbers.h"

#define INTAKE_ROWS 10000

#define HIDDEN_SESSIONS "the account may not see other users' sessions, or the server does not track them"
#define MYSQL_NEEDS_RIGHT "(MySQL error 1227)"

/* Each query on transactions takes an age and gives these columns, oldest first. A hidden session has no age. */
enum {
    SEEN_AGE,
    SEEN_NAME,
};

#define AGE(time) "CAST(extract(epoch FROM clock_timestamp() - " time ") * 1000000 AS BIGINT)"
#define SESSION "concat('process ', a.pid, ' of user ', a.usename, ' (' || NULLIF(a.application_name, '') || ')')"
#define HIDDEN "(a.query = '<insufficient privilege>' OR a.state = 'disabled')"
#define OLDEST_FIRST " ORDER BY 1 DESC NULLS LAST"

/* trx_started is in the zone of the server's system, whatever the session's. */
#define TRX_AGE "TIMESTAMPDIFF(MICROSECOND, t.trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'))"
#define CONNECTION "CONCAT('connection ', t.trx_mysql_thread_id)"
#define TRANSACTIONS " FROM information_schema.innodb_trx t"

static const DbQuery IDLE = {
    .postgres = "SELECT " AGE(
        "a.state_change") ", " SESSION " FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid"
                          " WHERE l.locktype = 'relation' AND l.mode = 'RowExclusiveLock' AND l.database = a.datid"
                          " AND l.relation = 'outbox_message'::regclass AND a.datname = current_database() AND (" HIDDEN
                          " OR a.state LIKE 'idle in%' AND " AGE("a.state_change") " >= $1)" OLDEST_FIRST,
    .mysql = "SELECT p.time * 1000000, CONCAT(" CONNECTION ", ' of user ', p.user)" TRANSACTIONS
             " JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id"
             " WHERE t.trx_rows_modified > 0 AND p.command = 'Sleep' AND p.time * 1000000 >= $1"
             " ORDER BY p.db <=> DATABASE() DESC, 1 DESC",
    .may_scan = true};

/* On PostgreSQL a snapshot holds back its own database, and a transaction id every one. */
static const DbQuery OPEN = {
    .postgres = "SELECT " AGE("a.xact_start") ", " SESSION " FROM pg_stat_activity a WHERE a.usename IS NOT NULL"
                                              " AND a.pid <> pg_backend_pid()"
                                              " AND (a.backend_xid IS NOT NULL OR a.backend_xmin IS NOT NULL AND "
                                              "a.datname = current_database())"
                                              " AND (" HIDDEN " OR " AGE("a.xact_start") " >= $1)" OLDEST_FIRST,
    .mysql = "SELECT " TRX_AGE ", " CONNECTION TRANSACTIONS " WHERE " TRX_AGE " >= $1 ORDER BY 1 DESC",
    .may_scan = true};

/* XA RECOVER gives no age. In innodb_trx, only a prepared transaction outlives its connection. */
static const DbQuery PREPARED = {
    .postgres =
        "SELECT " AGE("prepared") ", concat(quote_literal(gid), ' of user ', owner) FROM pg_prepared_xacts"
                                  " WHERE database = current_database() AND " AGE("prepared") " >= $1" OLDEST_FIRST,
    .mysql = "SELECT CASE WHEN t.trx_mysql_thread_id = 0 THEN " TRX_AGE
             " END, CONCAT('InnoDB transaction ', t.trx_id)" TRANSACTIONS " WHERE t.trx_rows_modified > 0 AND " TRX_AGE
             " >= $1 ORDER BY 1 DESC",
    .may_scan = true};
static const DbQuery BRANCHES = {.mysql = "XA RECOVER"};

#define FIRST_ROWS \
    "SELECT id, {now} - {intake_created_at} FROM outbox_message ORDER BY id LIMIT " G_STRINGIFY(INTAKE_ROWS)
static const DbQuery WRITTEN = {FIRST_ROWS, .read_uncommitted = true};
static const DbQuery COMMITTED = {FIRST_ROWS};

/* The current value of synchronous_commit is the one that outboxd gives its own transactions. */
static const DbQuery DURABILITY = {
    .postgres =
        "SELECT name, reset_val FROM pg_settings WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit')",
    .mysql = "SHOW GLOBAL VARIABLES WHERE variable_name IN"
             " ('innodb_flush_log_at_trx_commit', 'innodb_doublewrite', 'log_bin', 'sync_binlog', 'binlog_format')",
    .may_scan = true};

void sighting_clear(Sighting *sighting)
{
    g_clear_pointer(&sighting->oldest, g_free);
}

static bool sight(Db *db, const DbQuery *query, int64_t age_us, const char *if_ageless, Sighting *sighting,
                  GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(DbRows) rows = db_run(db, query, DB_ARGS(db_int(age_us)), &failure);
    if (rows == NULL && g_str_has_suffix(failure->message, MYSQL_NEEDS_RIGHT)) {
        sighting->unseen = HIDDEN_SESSIONS;
        return true;
    }
    if (rows == NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if (db_rows_is_null(rows, row, SEEN_AGE)) {
            sighting->unseen = if_ageless;
        } else if (sighting->count++ == 0) {
            sighting->age_us = db_rows_int(rows, row, SEEN_AGE);
            sighting->oldest = g_strdup(db_rows_text(rows, row, SEEN_NAME));
        }
    }
    return true;
}

/*
 * MySQL does not say which tables a transaction has written to, but shows its rows. A row that is there before and
 * after a read of the committed ones, and not in that read, is an open transaction's.
 */
static bool find_uncommitted(Db *db, int64_t age_us, bool *found, bool *saw_all, GError **error)
{
    g_autoptr(DbRows) before = db_run(db, &WRITTEN, NULL, error);
    g_autoptr(DbRows) committed = before != NULL ? db_run(db, &COMMITTED, NULL, error) : NULL;
    g_autoptr(DbRows) after = committed != NULL ? db_run(db, &WRITTEN, NULL, error) : NULL;
    if (after == NULL)
        return false;
    g_autoptr(GArray) committed_ids = numbers_of_column(committed, 0);
    g_autoptr(GArray) later_ids = numbers_of_column(after, 0);
    *saw_all = db_rows_count(before) < INTAKE_ROWS;
    for (size_t row = 0; row < db_rows_count(before); row++) {
        int64_t id = db_rows_int(before, row, 0);
        *found |= db_rows_int(before, row, 1) >= age_us && numbers_contain(later_ids, id) &&
                  !numbers_contain(committed_ids, id);
    }
    return true;
}

bool server_idle_producers(Db *db, int64_t age_us, Sighting *sighting, GError **error)
{
    bool found = db_traits(db)->dialect == DB_POSTGRES;
    bool saw_all = true;
    if (!found && !find_uncommitted(db, age_us, &found, &saw_all, error))
        return false;
    if (!found && !saw_all)
        sighting->unseen = "outbox_message has too many rows to look through";
    return !found || sight(db, &IDLE, age_us, HIDDEN_SESSIONS, sighting, error);
}

bool server_open_transactions(Db *db, int64_t age_us, Sighting *sighting, GError **error)
{
    return sight(db, &OPEN, age_us, HIDDEN_SESSIONS, sighting, error);
}

bool server_prepared_transactions(Db *db, int64_t age_us, Sighting *sighting, GError **error)
{
    if (db_traits(db)->dialect == DB_MYSQL) {
        g_autoptr(DbRows) branches = db_run(db, &BRANCHES, NULL, error);
        if (branches == NULL || db_rows_count(branches) == 0)
            return branches != NULL;
    }
    return sight(db, &PREPARED, age_us,
                 "XA RECOVER lists a transaction, and the server does not show whether an old, open one is that one",
                 sighting, error);
}

GHashTable *server_durability(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &DURABILITY, NULL, error);
    GHashTable *settings = rows != NULL ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;
    for (size_t row = 0; rows != NULL && row < db_rows_count(rows); row++)
        g_hash_table_insert(settings, g_strdup(db_rows_text(rows, row, 0)), g_strdup(db_rows_text(rows, row, 1)));
    return settings;
}

char *server_file(Db *db, GError **error)
{
    static const DbQuery PATH = {.sqlite = "SELECT file FROM pragma_database_list WHERE name = 'main'"};
    g_autoptr(DbRows) rows = db_run(db, &PATH, NULL, error);
    return rows != NULL ? g_strdup(db_rows_text(rows, 0, 0)) : NULL;
}
