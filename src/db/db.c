/* The life of a connection and of a transaction, the same for every driver. */
#include "db/db.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/error.h"
#include "db/branch.h"
#include "db/driver.h"
#include "db/fiber.h"
#include "db/rows.h"

#define DEFAULT_TIMEOUT_US (10 * SECOND)
#define LONGEST_TIMEOUT_US (20 * DAY) /* servers count milliseconds in 32 bits */
#define LONGEST_GROWN_TIMEOUT_US (10 * MINUTE)
#define GROWN_TIMEOUT_KEPT_US MINUTE
#define TRANSACTION_ATTEMPTS 4
#define LARGE_DATA_BYTES (2 * MIB)

static const struct {
    const char *prefix;
    const DbDriver *driver;
} SCHEMES[] = {
    {"postgresql://", &DB_POSTGRES_DRIVER}, {"postgres://", &DB_POSTGRES_DRIVER}, {"mysql://", &DB_MYSQL_DRIVER},
    {"mariadb://", &DB_MYSQL_DRIVER},       {"sqlite:", &DB_SQLITE_DRIVER},
};

static const DbDriver *find_driver(const char *url, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SCHEMES); i++) {
        if (g_str_has_prefix(url, SCHEMES[i].prefix))
            return SCHEMES[i].driver;
    }
    outbox_fail(error, OUTBOX_ERROR_USAGE,
                "the database URL has no known scheme\n"
                "hint: write postgresql://user:password@host/db, mysql://user:password@host/db or sqlite:PATH");
    return NULL;
}

Db *db_new(const char *url, DbOpenMode mode, GError **error)
{
    const DbDriver *driver = find_driver(url, error);
    if (driver == NULL)
        return NULL;
    int interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupt_fd < 0) {
        outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot prepare a database connection: %s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(Db) db = g_new0(Db, 1);
    db->driver = driver;
    db->state = g_malloc0(driver->state_size);
    db->mode = mode;
    db->timeout_us = DEFAULT_TIMEOUT_US;
    db->lock_wait_limit_us = NEVER;
    db->interrupt_fd = interrupt_fd;
    return driver->configure(db, url, error) ? g_steal_pointer(&db) : NULL;
}

void db_hang_up(Db *db)
{
    db->driver->disconnect(db);
    db->connected = false;
    db->carried_large_data = false;
    db->holds_branch = false;
}

void db_free(Db *db)
{
    if (db == NULL)
        return;
    db_hang_up(db);
    db->driver->release(db);
    close(db->interrupt_fd);
    g_free(db->state);
    g_free(db);
}

const DbTraits *db_traits(const Db *db)
{
    return &db->driver->traits;
}

void db_set_timeout(Db *db, int64_t timeout_us)
{
    db->timeout_us = CLAMP(timeout_us, 2 * MILLISECOND, LONGEST_TIMEOUT_US);
}

void db_set_growing_timeout(Db *db, int64_t timeout_us)
{
    db_set_timeout(db, timeout_us);
    db->usual_timeout_us = db->timeout_us;
}

void db_limit_lock_wait(Db *db, int64_t wait_us)
{
    db->lock_wait_limit_us = MAX(wait_us, MILLISECOND);
}

void db_keep_session(Db *db)
{
    db->keeps_session = true;
}

int64_t db_deadlock_count(const Db *db)
{
    return db->deadlock_count;
}

void db_interrupt(Db *db)
{
    db->interrupted = true;
    eventfd_write(db->interrupt_fd, 1);
}

void db_follow(Db *db, const Db *leader)
{
    db->leader = leader;
}

int64_t db_connection_count(const Db *db)
{
    return db->connection_count;
}

bool db_stores_any_text(const Db *db)
{
    return !db->narrow_encoding;
}

char *db_storable_remark(const Db *db, const char *text)
{
    return text == NULL || db_stores_any_text(db) ? g_strdup(text) : g_str_to_ascii(text, "C");
}

static bool start_call(Db *db, GError **error)
{
    db->deadline_us = g_get_monotonic_time() + db->timeout_us;
    return db_may_continue(db, error);
}

typedef struct {
    Db *db;
    GError **error;
} Connecting;

/* Looking up a host's name blocks. */
static void connect_now(void *data)
{
    const Connecting *connecting = data;
    Db *db = connecting->db;
    db->connected = start_call(db, connecting->error) && db->driver->connect(db, connecting->error);
}

static bool ensure_connected(Db *db, GError **error)
{
    bool leader_moved = db->leader != NULL && db->leader->connection_count != db->leader_connection;
    if (db->in_transaction || db->holds_branch || (db->connected && !leader_moved && db->driver->is_alive(db)))
        return true;
    db_hang_up(db);
    if (leader_moved) {
        db->leader_connection = db->leader->connection_count;
        db->host = db->leader->host;
    }
    fiber_run_aside(connect_now, &(Connecting){db, error});
    if (db->connected)
        db->connection_count++;
    else
        db_hang_up(db);
    return db->connected;
}

/* Closing is the only way to make a client library give its buffers back. */
bool db_finish_call(Db *db, GError *failure, GError **error)
{
    /* A right that is granted later may only apply to new connections. */
    if (g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE) ||
        g_error_matches(failure, DB_ERROR, DB_ERROR_REFUSED) ||
        (db->carried_large_data && !db->in_transaction && !db->holds_branch))
        db_hang_up(db);
    if (failure == NULL)
        return true;
    if (db->in_transaction && db->transaction_error == NULL)
        db->transaction_error = g_error_copy(failure);
    g_propagate_error(error, failure);
    return false;
}

static bool is_large(const DbStatement *statement, const DbRows *rows)
{
    size_t sent = strlen(statement->sql);
    for (unsigned i = 0; i < statement->parameters->len; i++)
        sent += g_array_index(statement->parameters, DbArg, i).bytes.length;
    return MAX(sent, db_rows_widest_bytes(rows)) > LARGE_DATA_BYTES;
}

static void adapt_timeout(Db *db)
{
    if (db->usual_timeout_us == 0)
        return;
    int64_t now_us = g_get_monotonic_time();
    int64_t took_us = now_us - (db->deadline_us - db->timeout_us);
    if (took_us >= db->usual_timeout_us)
        db->slow_at_us = now_us;
    if (took_us >= db->timeout_us)
        db->timeout_us = MIN(2 * db->timeout_us, LONGEST_GROWN_TIMEOUT_US);
    else if (now_us - db->slow_at_us > GROWN_TIMEOUT_KEPT_US)
        db->timeout_us = db->usual_timeout_us;
}

DbRows *db_run_statement(Db *db, const DbStatement *statement, GError **error)
{
    g_assert(!(statement->read_uncommitted && db->in_transaction));
    /* The server may have rolled back already, and what follows would then take effect alone. */
    if (db->transaction_error != NULL) {
        g_propagate_error(error, g_error_copy(db->transaction_error));
        return NULL;
    }
    g_autoptr(DbRows) rows = db_rows_new();
    GError *failure = NULL;
    if (ensure_connected(db, &failure) && start_call(db, &failure)) {
        if (statement->deadline_us != 0)
            db->deadline_us = statement->deadline_us;
        db->driver->run(db, statement, rows, &failure);
        db->carried_large_data |= db->driver->keeps_buffers && is_large(statement, rows);
        adapt_timeout(db);
    }
    return db_finish_call(db, failure, error) ? g_steal_pointer(&rows) : NULL;
}

DbRows *db_run(Db *db, const DbQuery *query, const DbArg *args, GError **error)
{
    g_auto(DbStatement) statement;
    db_statement_init(&statement, db->driver->traits.dialect, query, args);
    if (db->explanation != NULL)
        return db_explain_instead(db, &statement, error);
    return db_run_statement(db, &statement, error);
}

int64_t db_change(Db *db, const DbQuery *query, const DbArg *args, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, query, args, error);
    return rows == NULL ? -1 : rows->changed;
}

bool db_change_exactly(Db *db, const DbQuery *query, const DbArg *args, int64_t count, const char *reason,
                       GError **error)
{
    int64_t changed = db_change(db, query, args, error);
    bool deferred = query->may_defer && db->in_transaction && db_traits(db)->dialect == DB_POSTGRES;
    return changed >= 0 && (deferred || changed == count || outbox_fail(error, OUTBOX_ERROR_STALE, "%s", reason));
}

bool db_run_verbatim(Db *db, const char *sql, GError **error)
{
    g_auto(DbStatement) statement = {
        .sql = g_strdup(sql),
        .parameters = g_array_new(false, false, sizeof(DbArg)),
        .may_scan = true,
        .verbatim = true,
    };
    g_autoptr(DbRows) rows = db_run_statement(db, &statement, error);
    return rows != NULL;
}

/* Deferred statements run in it, so it may take long too. */
static bool commit(Db *db, GError **error)
{
    if (!start_call(db, error))
        return false;
    bool committed = db->driver->commit(db, error);
    adapt_timeout(db);
    return committed;
}

bool db_transact_once(Db *db, DbWork work, void *data, GError **error)
{
    GError *failure = NULL;
    if (!ensure_connected(db, &failure) || !start_call(db, &failure) || !db->driver->begin(db, &failure))
        return db_finish_call(db, failure, error);

    db->in_transaction = true;
    bool worked = work(db, data, &failure);
    db->in_transaction = db->commits_with_next = false;
    g_autoptr(GError) statement_error = g_steal_pointer(&db->transaction_error);
    if (failure == NULL)
        failure = g_steal_pointer(&statement_error);

    bool committed = worked && failure == NULL && commit(db, &failure);
    if (!committed && db->connected && !g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE) &&
        !(start_call(db, NULL) && db->driver->rollback(db)))
        db_hang_up(db);
    return db_finish_call(db, failure, error) && committed;
}

void db_commit_with_next(Db *db)
{
    db->commits_with_next = true;
}

bool db_transact(Db *db, DbWork work, void *data, GError **error)
{
    g_assert(!db->in_transaction);
    for (int attempt = 1; attempt < TRANSACTION_ATTEMPTS; attempt++) {
        g_autoptr(GError) failure = NULL;
        if (db_transact_once(db, work, data, &failure))
            return true;
        if (!g_error_matches(failure, DB_ERROR, DB_ERROR_CONFLICT)) {
            if (failure != NULL)
                g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        /* At random, so that the two sides of a deadlock do not meet again. */
        g_usleep((gulong)g_random_int_range(0, attempt * 5 * (int)MILLISECOND));
    }
    return db_transact_once(db, work, data, error);
}
