/*
 * PostgreSQL through libpq's pipeline mode. BEGIN and the settings travel with a transaction's first statement, so a
 * statement always costs one round trip. Statements and settings end with the transaction, as a pooler needs.
 * Only a connection for branches, or after db_keep_session, keeps them, and only if it reaches the server directly.
 */
#include "db/postgres_driver.h"

static bool end_transaction(Db *db, const char *command, GError **error)
{
    Postgres *postgres = db->state;
    if (!postgres_has_begun(postgres))
        return true;
    bool queued = postgres_queue(postgres, command) && (!postgres->has_names || postgres_queue(postgres, DROP_NAMES));
    postgres->has_names = false;
    return queued ? postgres_exchange(db, (Wanted){0}, error)
                  : postgres_fail_with_connection(postgres->connection, error);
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
    return (!db->branch_is_awaited || PQsendFlushRequest(postgres->connection)) && postgres_queue(postgres, prepare);
}

static bool postgres_commit(Db *db, GError **error)
{
    if (db->prepare_is_out)
        return postgres_read_answers(db, (Wanted){0}, error);
    g_autofree char *prepare = db->branch != NULL ? prepare_command(db) : NULL;
    return end_transaction(db, prepare != NULL ? prepare : "COMMIT", error);
}

static bool postgres_rollback(Db *db)
{
    if (!db->prepare_is_out)
        return end_transaction(db, "ROLLBACK", NULL);
    if (!postgres_read_answers(db, (Wanted){0}, NULL))
        return !db->prepare_is_out && end_transaction(db, "ROLLBACK", NULL);
    g_autofree char *undo = g_strconcat("ROLLBACK PREPARED ", db->branch, NULL);
    if (postgres_queue(db->state, undo) && postgres_exchange(db, (Wanted){0}, NULL))
        return true;
    db->prepare_is_out = true;
    return false;
}

/* Each statement is parsed once. Only several need names. */
static bool postgres_run_pipelined(Db *db, const DbScript *script, int64_t *counts, GError **error)
{
    Postgres *postgres = db->state;
    bool queued = postgres_has_begun(postgres) || postgres_queue_begin(db, true);
    postgres->has_names = script->statement_count > 1;
    g_auto(GStrv) names = g_new0(char *, script->statement_count + 1);
    for (size_t i = 0; i < script->statement_count; i++) {
        names[i] = postgres->has_names ? g_strdup_printf("outboxd_%zu", i) : g_strdup("");
        queued = queued && postgres_queue_parse(postgres, names[i], script->statements[i].sql);
    }
    Wanted wanted = {postgres->queued + 1, .count = script->rounds * script->statement_count};
    wanted.counts = counts;
    const DbArg *args = script->args;
    for (size_t call = 0; queued && call < wanted.count; call++) {
        size_t i = call % script->statement_count;
        queued = postgres_queue_execute(postgres, names[i], args, script->statements[i].parameter_count);
        args += script->statements[i].parameter_count;
    }
    if (!queued || (postgres->has_names && !postgres_queue(postgres, DROP_NAMES)))
        return postgres_fail_with_connection(postgres->connection, error);
    if (!postgres_exchange(db, wanted, error))
        return false;
    postgres->has_names = false;
    return true;
}

static bool defer(Db *db, const DbStatement *statement, GError **error)
{
    Postgres *postgres = db->state;
    if (!postgres_queue_preamble(db, statement) || !postgres_queue_statement(postgres, statement))
        return postgres_fail_with_connection(postgres->connection, error);
    postgres->deferred = postgres->queued;
    return true;
}

PGresult *postgres_execute(Db *db, const DbStatement *statement, bool as_stored, GError **error)
{
    Postgres *postgres = db->state;
    /* Some commands, such as VACUUM, refuse to run in a transaction. */
    bool needs_no_preamble = statement->only_reads && !as_stored && postgres_session_suits(db, statement->may_scan);
    bool bare = (statement->verbatim || needs_no_preamble) && !db->in_transaction;
    bool commits = db->in_transaction ? db->commits_with_next : !bare && !postgres_has_begun(postgres);

    bool queued = bare || postgres_queue_preamble(db, statement);
    if (as_stored)
        queued = queued && postgres_queue(postgres, "SET LOCAL client_encoding = 'SQL_ASCII'");
    queued = queued && postgres_queue_statement(postgres, statement);
    unsigned wanted = postgres->queued;
    if (statement->ends_branch)
        queued = queued && queue_prepare(db);
    if (!queued || (commits && !postgres_queue(postgres, "COMMIT"))) {
        postgres_fail_with_connection(postgres->connection, error);
        return NULL;
    }

    g_autoptr(PGresult) result = NULL;
    g_autoptr(GError) failure = NULL;
    if (postgres_exchange(db, (Wanted){wanted, &result}, &failure))
        return g_steal_pointer(&result);
    if (commits && !db->in_transaction && failure->code != DB_ERROR_UNAVAILABLE && !postgres_rollback(db))
        failure->code = DB_ERROR_UNAVAILABLE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

static bool postgres_run(Db *db, const DbStatement *statement, DbRows *rows, GError **error)
{
    if (statement->may_defer && db->in_transaction)
        return defer(db, statement, error);
    g_autoptr(GError) failure = NULL;
    PGresult *result = postgres_execute(db, statement, false, &failure);
    if (result == NULL && postgres_may_convert_singly(db, statement, failure))
        result = postgres_convert_singly(db, statement, error);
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

static bool postgres_connect(Db *db, GError **error)
{
    Postgres *postgres = db->state;
    postgres->queued = postgres->deferred = 0;
    postgres->has_names = false;
    postgres->connection = postgres_target_connect(&postgres->target, db, error);
    return postgres->connection != NULL &&
           (!(db->for_branches || db->keeps_session) || postgres_keep_session_if_direct(db, error));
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
