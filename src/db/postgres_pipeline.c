/* Fills libpq's pipeline with statements, and reads their answers. */
#include <poll.h>

#include "db/postgres_driver.h"

#define BINARY_FORMAT 1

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

bool postgres_queue(Postgres *postgres, const char *sql)
{
    return queue_named(postgres, NULL, sql, NULL);
}

bool postgres_queue_parse(Postgres *postgres, const char *name, const char *sql)
{
    postgres->queued++;
    return PQsendPrepare(postgres->connection, name, sql, 0, NULL);
}

/* Values go as text, so that the server reads each as the type that it has inferred. */
bool postgres_queue_execute(Postgres *postgres, const char *name, const DbArg *args, size_t count)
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
bool postgres_queue_kept(Postgres *postgres, const DbStatement *statement)
{
    if (postgres->kept_is_stale) {
        postgres->kept_is_stale = false;
        g_hash_table_remove_all(postgres->kept);
        if (!postgres_queue(postgres, DROP_NAMES))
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
    return (!is_new || postgres_queue_parse(postgres, name, statement->sql)) &&
           postgres_queue_execute(postgres, name, (const void *)statement->parameters->data,
                                  statement->parameters->len);
}

bool postgres_queue_statement(Postgres *postgres, const DbStatement *statement)
{
    const GArray *parameters = statement->parameters;
    if (postgres->kept != NULL && (statement->from_user ? !statement->prepare_only : statement->recurs))
        return postgres_queue_kept(postgres, statement);
    if (!statement->from_user)
        return queue_named(postgres, NULL, statement->sql, parameters);
    return postgres_queue_parse(postgres, "", statement->sql) &&
           (statement->prepare_only ||
            postgres_queue_execute(postgres, "", (const void *)parameters->data, parameters->len));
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

/* Reads every answer; but that to a prepare which follows the wanted result is left for the commit or rollback. */
bool postgres_read_answers(Db *db, Wanted wanted, GError **error)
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
            postgres_fail_with_result(postgres->connection, result, answered < deferred, &refusal);
            if (answered < deferred && g_error_matches(refusal, DB_ERROR, DB_ERROR_UNIQUE))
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
bool postgres_exchange(Db *db, Wanted wanted, GError **error)
{
    Postgres *postgres = db->state;
    postgres->queued = 0;
    return PQpipelineSync(postgres->connection) ? postgres_read_answers(db, wanted, error)
                                                : postgres_fail_with_connection(postgres->connection, error);
}

bool postgres_has_begun(const Postgres *postgres)
{
    return PQtransactionStatus(postgres->connection) != PQTRANS_IDLE;
}
