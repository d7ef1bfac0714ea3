/*
 * PostgreSQL through libpq's pipeline mode. BEGIN and the settings travel with a transaction's first statement, so a
 * statement always costs one round trip. Statements and settings end with the transaction, as a pooler needs.
 * Only a connection for branches, or after db_keep_session, keeps them, and only if it reaches the server directly.
 */
#include <netinet/in.h>
#include <poll.h>
#include <string.h>

#include "db/postgres_connect.h"
#include "db/postgres_result.h"

#define BINARY_FORMAT 1
/* A pooler that tracks prepared statements renames them, and understands only this form. */
#define DROP_NAMES "DEALLOCATE ALL"
#define DURABLE_SQL(local)                                                                                            \
    "SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', " local \
    ") END"

typedef struct {
    PostgresTarget target;
    PGconn *connection;
    unsigned queued;    /* statements in the pipeline that is being built */
    unsigned deferred;  /* the first of them, whose callers have gone on */
    int64_t timeout_us; /* what the open transaction is set to, as is the next */
    bool may_scan;
    bool has_names;   /* of prepared statements, to be dropped before the transaction lets go of the server */
    GHashTable *kept; /* the names of prepared statements by their text; NULL unless the session is ours alone */
    bool kept_is_stale;
    int64_t session_timeout_us; /* what a kept session is set to */
} Postgres;

/* With a name, it runs that prepared statement, and first prepares it unless `sql` is NULL. */
static bool queue_named(Postgres *postgres, const char *name, const char *sql, const GArray *parameters)
{
    unsigned count = parameters == NULL ? 0 : parameters->len;
    g_autofree Oid *types = g_new(Oid, count);
    g_autofree const char **values = g_new(const char *, count);
    g_autofree int *lengths = g_new(int, count);
    g_autofree int *formats = g_new(int, count);
    g_autofree uint64_t *integers = g_new(uint64_t, count);
    for (unsigned i = 0; i < count; i++) {
        const DbArg *arg = &g_array_index(parameters, DbArg, i);
        formats[i] = BINARY_FORMAT;
        if (arg->type == DB_ARG_INT) {
            integers[i] = GUINT64_TO_BE((uint64_t)arg->integer);
            types[i] = OID_INT8;
            values[i] = (const char *)&integers[i];
            lengths[i] = sizeof integers[i];
        } else {
            types[i] = arg->type == DB_ARG_TEXT ? OID_TEXT : arg->type == DB_ARG_BYTES ? OID_BYTEA : OID_UNKNOWN;
            values[i] = arg->bytes.data;
            lengths[i] = (int)arg->bytes.length;
        }
    }
    postgres->queued++;
    PGconn *connection = postgres->connection;
    if (name == NULL)
        return PQsendQueryParams(connection, sql, (int)count, types, values, lengths, formats, BINARY_FORMAT);
    postgres->queued += sql != NULL;
    return (sql == NULL || PQsendPrepare(connection, name, sql, (int)count, types)) &&
           PQsendQueryPrepared(connection, name, (int)count, values, lengths, formats, BINARY_FORMAT);
}

static bool queue(Postgres *postgres, const char *sql, const GArray *parameters)
{
    return queue_named(postgres, NULL, sql, parameters);
}

static bool queue_parse(Postgres *postgres, const char *name, const char *sql)
{
    postgres->queued++;
    return PQsendPrepare(postgres->connection, name, sql, 0, NULL);
}

/* Values go as text, so that the server reads each as the type that it has inferred. */
static bool queue_execute(Postgres *postgres, const char *name, const DbArg *args, size_t count)
{
    g_autofree const char **values = g_new(const char *, count);
    for (size_t i = 0; i < count; i++) {
        g_assert(args[i].type != DB_ARG_INT && args[i].type != DB_ARG_BYTES);
        values[i] = args[i].bytes.data;
    }
    postgres->queued++;
    return PQsendQueryPrepared(postgres->connection, name, (int)count, values, NULL, NULL, BINARY_FORMAT);
}

/* After an error, a statement may not have been parsed, or its tables may have changed. */
static bool queue_kept(Postgres *postgres, const DbStatement *statement)
{
    if (postgres->kept_is_stale) {
        postgres->kept_is_stale = false;
        g_hash_table_remove_all(postgres->kept);
        if (!queue(postgres, DROP_NAMES, NULL))
            return false;
    }
    char *name = g_hash_table_lookup(postgres->kept, statement->sql);
    bool is_new = name == NULL;
    if (is_new) {
        name = g_strdup_printf("outboxd_kept_%u", g_hash_table_size(postgres->kept));
        g_hash_table_insert(postgres->kept, g_strdup(statement->sql), name);
    }
    if (!statement->from_user)
        return queue_named(postgres, name, is_new ? statement->sql : NULL, statement->parameters);
    return (!is_new || queue_parse(postgres, name, statement->sql)) &&
           queue_execute(postgres, name, (const void *)statement->parameters->data, statement->parameters->len);
}

static bool queue_statement(Postgres *postgres, const DbStatement *statement)
{
    const GArray *parameters = statement->parameters;
    if (postgres->kept != NULL && (statement->from_user ? !statement->prepare_only : statement->recurs))
        return queue_kept(postgres, statement);
    if (!statement->from_user)
        return queue(postgres, statement->sql, parameters);
    return queue_parse(postgres, "", statement->sql) &&
           (statement->prepare_only || queue_execute(postgres, "", (const void *)parameters->data, parameters->len));
}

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
    return queue(postgres, sql->str, NULL);
}

static bool queue_settings(const Db *db, bool may_scan)
{
    return queue_settings_for(db, may_scan, db->for_branches && ((Postgres *)db->state)->kept != NULL);
}

static bool await_result(const Db *db, GError **error)
{
    Postgres *postgres = db->state;
    while (PQisBusy(postgres->connection)) {
        int unsent = PQflush(postgres->connection);
        if (unsent >= 0 && db_wait(db, PQsocket(postgres->connection), POLLIN | (unsent ? POLLOUT : 0), error) == 0)
            return false;
        if (unsent < 0 || !PQconsumeInput(postgres->connection))
            return postgres_fail_with_connection(postgres->connection, error);
    }
    return true;
}

/* What to keep of the answers, from that of statement number `first`, which counts from 1. */
typedef struct {
    unsigned first;
    PGresult **result; /* the first itself, or else */
    int64_t *counts;   /* the row counts of `count` of them */
    size_t count;
} Wanted;

/* Reads every answer; but that to a prepare which follows the wanted result is left for the commit or rollback. */
static bool read_answers(Db *db, Wanted wanted, GError **error)
{
    Postgres *postgres = db->state;
    unsigned deferred = postgres->deferred;
    postgres->deferred = 0;
    g_autoptr(GError) refusal = NULL;
    for (unsigned answered = 0;;) {
        g_autoptr(GError) breakage = NULL;
        if (await_result(db, &breakage) && PQstatus(postgres->connection) == CONNECTION_BAD)
            postgres_fail_with_connection(postgres->connection, &breakage);
        if (breakage != NULL)
            return db_fail(error, DB_ERROR_UNAVAILABLE, (refusal != NULL ? refusal : breakage)->message, NULL);

        g_autoptr(PGresult) result = PQgetResult(postgres->connection);
        if (result == NULL)
            continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC)
            break;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR && refusal == NULL) {
            postgres_fail_with_result(postgres->connection, result, &refusal);
            if (answered < deferred && refusal->code == DB_ERROR_UNIQUE)
                refusal->code = DB_ERROR_CONFLICT;
            db->deadlock_count += postgres_is_deadlock(result);
            postgres->kept_is_stale = true;
        }
        if (++answered == wanted.first && wanted.result != NULL)
            *wanted.result = g_steal_pointer(&result);
        else if (answered >= wanted.first && answered - wanted.first < wanted.count)
            wanted.counts[answered - wanted.first] = postgres_row_count(result);
        if (answered == wanted.first && db->prepare_is_out && refusal == NULL)
            return true;
    }
    if (refusal == NULL)
        return true;
    db->prepare_is_out = false;
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

/* Sends what is queued and reads the answers. */
static bool exchange(Db *db, Wanted wanted, GError **error)
{
    Postgres *postgres = db->state;
    postgres->queued = 0;
    return PQpipelineSync(postgres->connection) ? read_answers(db, wanted, error)
                                                : postgres_fail_with_connection(postgres->connection, error);
}

static bool has_begun(const Postgres *postgres)
{
    return PQtransactionStatus(postgres->connection) != PQTRANS_IDLE;
}

static bool end_transaction(Db *db, const char *command, GError **error)
{
    Postgres *postgres = db->state;
    if (!has_begun(postgres))
        return true;
    bool queued = queue(postgres, command, NULL) && (!postgres->has_names || queue(postgres, DROP_NAMES, NULL));
    postgres->has_names = false;
    return queued ? exchange(db, (Wanted){0}, error) : postgres_fail_with_connection(postgres->connection, error);
}

static bool postgres_begin(Db *db G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static char *prepare_command(const Db *db)
{
    return g_strconcat("PREPARE TRANSACTION ", db->branch, NULL);
}

/* The server skips it after an error, and holds earlier answers back until it is done unless it is asked for them. */
static bool queue_prepare(Db *db)
{
    Postgres *postgres = db->state;
    g_autofree char *prepare = prepare_command(db);
    db->prepare_is_out = true;
    return (!db->branch_is_awaited || PQsendFlushRequest(postgres->connection)) && queue(postgres, prepare, NULL);
}

static bool postgres_commit(Db *db, GError **error)
{
    if (db->prepare_is_out)
        return read_answers(db, (Wanted){0}, error);
    g_autofree char *prepare = db->branch != NULL ? prepare_command(db) : NULL;
    return end_transaction(db, prepare != NULL ? prepare : "COMMIT", error);
}

static bool postgres_rollback(Db *db)
{
    if (!db->prepare_is_out)
        return end_transaction(db, "ROLLBACK", NULL);
    if (!read_answers(db, (Wanted){0}, NULL))
        return !db->prepare_is_out && end_transaction(db, "ROLLBACK", NULL);
    g_autofree char *undo = g_strconcat("ROLLBACK PREPARED ", db->branch, NULL);
    if (queue(db->state, undo, NULL) && exchange(db, (Wanted){0}, NULL))
        return true;
    db->prepare_is_out = true;
    return false;
}

static bool queue_begin(const Db *db, bool may_scan)
{
    Postgres *postgres = db->state;
    if (!queue(postgres, "BEGIN ISOLATION LEVEL READ COMMITTED", NULL))
        return false;
    /* Preparing and ending a branch always wait for the disk. */
    if (postgres->kept != NULL && db->for_branches)
        return true;
    if (postgres->kept == NULL || may_scan || db->timeout_us != postgres->session_timeout_us)
        return queue_settings(db, may_scan);
    postgres->timeout_us = db->timeout_us;
    postgres->may_scan = false;
    /* Each time, since a reload of the server may change it. */
    return queue_kept(postgres, &(DbStatement){.sql = DURABLE_SQL("true")});
}

/* Each statement is parsed once. Only several need names. */
static bool postgres_run_pipelined(Db *db, const DbScript *script, int64_t *counts, GError **error)
{
    Postgres *postgres = db->state;
    bool queued = has_begun(postgres) || queue_begin(db, true);
    postgres->has_names = script->statement_count > 1;
    g_auto(GStrv) names = g_new0(char *, script->statement_count + 1);
    for (size_t i = 0; i < script->statement_count; i++) {
        names[i] = postgres->has_names ? g_strdup_printf("outboxd_%zu", i) : g_strdup("");
        queued = queued && queue_parse(postgres, names[i], script->statements[i].sql);
    }
    Wanted wanted = {postgres->queued + 1, .count = script->rounds * script->statement_count};
    wanted.counts = counts;
    const DbArg *args = script->args;
    for (size_t call = 0; queued && call < wanted.count; call++) {
        size_t i = call % script->statement_count;
        queued = queue_execute(postgres, names[i], args, script->statements[i].parameter_count);
        args += script->statements[i].parameter_count;
    }
    if (!queued || (postgres->has_names && !queue(postgres, DROP_NAMES, NULL)))
        return postgres_fail_with_connection(postgres->connection, error);
    if (!exchange(db, wanted, error))
        return false;
    postgres->has_names = false;
    return true;
}

static bool queue_preamble(const Db *db, const DbStatement *statement)
{
    const Postgres *postgres = db->state;
    if (!has_begun(postgres))
        return queue_begin(db, statement->may_scan);
    bool unsettled = (postgres->may_scan != statement->may_scan && db->mode != DB_OPEN_FOR_USERS) ||
                     postgres->timeout_us != db->timeout_us;
    return !unsettled || queue_settings(db, statement->may_scan);
}

static bool defer(Db *db, const DbStatement *statement, GError **error)
{
    Postgres *postgres = db->state;
    if (!queue_preamble(db, statement) || !queue_statement(postgres, statement))
        return postgres_fail_with_connection(postgres->connection, error);
    postgres->deferred = postgres->queued;
    return true;
}

/* With `as_stored`, the server converts no text. */
static PGresult *execute(Db *db, const DbStatement *statement, bool as_stored, GError **error)
{
    Postgres *postgres = db->state;
    /* Some commands, such as VACUUM, refuse to run in a transaction. */
    bool bare = statement->verbatim && !db->in_transaction;
    bool commits = !bare && !has_begun(postgres) && !db->in_transaction;

    bool queued = bare || queue_preamble(db, statement);
    if (as_stored)
        queued = queued && queue(postgres, "SET LOCAL client_encoding = 'SQL_ASCII'", NULL);
    queued = queued && queue_statement(postgres, statement);
    unsigned wanted = postgres->queued;
    if (statement->ends_branch)
        queued = queued && queue_prepare(db);
    if (!queued || (commits && !queue(postgres, "COMMIT", NULL))) {
        postgres_fail_with_connection(postgres->connection, error);
        return NULL;
    }

    g_autoptr(PGresult) result = NULL;
    g_autoptr(GError) failure = NULL;
    if (exchange(db, (Wanted){wanted, &result}, &failure))
        return g_steal_pointer(&result);
    if (commits && failure->code != DB_ERROR_UNAVAILABLE && !postgres_rollback(db))
        failure->code = DB_ERROR_UNAVAILABLE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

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

static bool convert_value(Db *db, PGresult *result, int row, int column, GError **error)
{
    static const DbQuery CONVERT = {"SELECT convert_from($1, getdatabaseencoding())"};
    const char *stored = PQgetvalue(result, row, column);
    if (PQftype(result, column) != OID_TEXT || g_str_is_ascii(stored))
        return true;
    g_auto(DbStatement) statement;
    db_statement_init(&statement, DB_POSTGRES, &CONVERT, DB_ARGS(db_bytes((Bytes){stored, strlen(stored)})));
    g_autoptr(GError) failure = NULL;
    g_autoptr(PGresult) converted = execute(db, &statement, false, &failure);
    if (converted != NULL)
        return PQsetvalue(result, row, column, PQgetvalue(converted, 0, 0), PQgetlength(converted, 0, 0)) ||
               db_fail(error, DB_ERROR_FAILED, "out of memory", NULL);
    if (is_untranslatable(failure))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Encodings such as WIN1252 hold bytes that UTF-8 has no character for. Only the values with one stay as they are. */
static PGresult *execute_converting_singly(Db *db, const DbStatement *statement, GError **error)
{
    g_autoptr(PGresult) result = execute(db, statement, true, error);
    for (int row = 0; result != NULL && row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++) {
            if (!convert_value(db, result, row, column, error))
                return NULL;
        }
    }
    return g_steal_pointer(&result);
}

static bool postgres_run(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    if (statement->may_defer && db->in_transaction)
        return defer(db, statement, error);
    g_autoptr(GError) failure = NULL;
    PGresult *result = execute(db, statement, false, &failure);
    if (result == NULL && is_untranslatable(failure) && !db->in_transaction && sends_only_ascii(statement))
        result = execute_converting_singly(db, statement, error);
    else if (result == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    if (result != NULL)
        postgres_take_rows(rows, result);
    return result != NULL;
}

static bool postgres_configure(Db *db, const char *url, GError **error)
{
    Postgres *postgres = db->state;
    return postgres_target_parse(&postgres->target, url, error);
}

static void postgres_release(Db *db)
{
    Postgres *postgres = db->state;
    postgres_target_clear(&postgres->target);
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
static bool keep_session_if_direct(Db *db, GError **error)
{
    Postgres *postgres = db->state;
    g_autofree char *sql =
        g_strdup_printf("SELECT WHERE pg_backend_pid() = %d AND COALESCE(inet_client_port(), -1) = %d",
                        PQbackendPID(postgres->connection), local_port(postgres->connection));
    int64_t direct = 0;
    if (!queue(postgres, sql, NULL))
        return postgres_fail_with_connection(postgres->connection, error);
    if (!exchange(db, (Wanted){1, .counts = &direct, .count = 1}, error))
        return false;
    if (direct == 0)
        return true;
    postgres->kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    postgres->session_timeout_us = db->timeout_us;
    return queue_settings_for(db, db->for_branches, true) ? exchange(db, (Wanted){0}, error)
                                                          : postgres_fail_with_connection(postgres->connection, error);
}

static bool postgres_connect(Db *db, GError **error)
{
    Postgres *postgres = db->state;
    postgres->queued = postgres->deferred = 0;
    postgres->has_names = false;
    postgres->connection = postgres_target_connect(&postgres->target, db, error);
    return postgres->connection != NULL &&
           (!(db->for_branches || db->keeps_session) || keep_session_if_direct(db, error));
}

static void postgres_disconnect(Db *db)
{
    Postgres *postgres = db->state;
    g_clear_pointer(&postgres->connection, PQfinish);
    g_clear_pointer(&postgres->kept, g_hash_table_unref);
}

static bool postgres_is_alive(Db *db)
{
    Postgres *postgres = db->state;
    return PQstatus(postgres->connection) == CONNECTION_OK && db_socket_is_quiet(PQsocket(postgres->connection));
}

const DbDriver DB_POSTGRES_DRIVER = {
    .traits = {.dialect = DB_POSTGRES, .transactional_ddl = true},
    .keeps_buffers = true,
    .state_size = sizeof(Postgres),
    .configure = postgres_configure,
    .release = postgres_release,
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .is_alive = postgres_is_alive,
    .begin = postgres_begin,
    .run = postgres_run,
    .run_pipelined = postgres_run_pipelined,
    .commit = postgres_commit,
    .rollback = postgres_rollback,
};
