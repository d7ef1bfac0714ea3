#include "db/script.h"

#include <inttypes.h>
#include <string.h>

#include "db/driver.h"
#include "db/rows.h"

/* A block is prepared once for each size, so there are few sizes: this one, and each quarter of the one before. */
#define LARGEST_BLOCK_ROUNDS 64
#define LARGEST_BLOCK_BYTES (32 * KIB)

typedef struct {
    Db *db;
    const DbScript *script;
    const DbArg *next_arg;
    int64_t deadline_us;
    bool ends_branch;
} Run;

static bool check_count(Db *db, const DbUserSql *statement, int64_t count, GError **error)
{
    if (statement->expect_rows == DB_ANY_ROWS || statement->expect_rows == count)
        return true;
    GError *failure = g_error_new(DB_ERROR, DB_ERROR_ROW_COUNT, "matched %" PRId64 " rows, but expect_rows is %" PRId64,
                                  count, statement->expect_rows);
    return db_finish_call(db, failure, error);
}

static DbRows *run_text(Run *run, char *sql, size_t parameter_count, GError **error)
{
    g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(DbArg));
    g_array_append_vals(parameters, run->next_arg, (guint)parameter_count);
    run->next_arg += parameter_count;
    DbStatement statement = {sql, parameters, .from_user = true, .ends_branch = run->ends_branch,
                             .deadline_us = run->deadline_us};
    return db_run_statement(run->db, &statement, error);
}

/*
 * A statement that we give up on would still be followed by its prepare, and keep its locks until a sweep. So there
 * must be time for the server to end a wait for a lock first.
 */
static bool may_end_branch(const Run *run)
{
    return run->db->branch != NULL && run->deadline_us - g_get_monotonic_time() > db_lock_wait_us(run->db) * 3 / 2;
}

static bool run_round(Run *run, GError **error)
{
    for (size_t i = 0; i < run->script->statement_count; i++) {
        run->ends_branch = i + 1 == run->script->statement_count && may_end_branch(run);
        const DbUserSql *statement = &run->script->statements[i];
        g_autoptr(DbRows) rows = run_text(run, statement->sql, statement->parameter_count, error);
        if (rows == NULL || !check_count(run->db, statement, rows->changed, error)) {
            g_prefix_error(error, "statement %zu: ", i + 1);
            return false;
        }
    }
    return true;
}

/* One round as part of a MariaDB block, or NULL. Its bulk execution would give only the sum of the row counts. */
static char *round_in_block(const DbScript *script, size_t *parameter_count)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const DbUserSql *each = script->statements; each < script->statements + script->statement_count; each++) {
        if (!each->only_writes)
            return NULL;
        *parameter_count += each->parameter_count;
        g_string_append_printf(sql, "%s;", each->sql);
        if (each->expect_rows != DB_ANY_ROWS)
            g_string_append_printf(sql,
                                   "IF ROW_COUNT()<>%" PRId64 " THEN SIGNAL SQLSTATE '" DB_ROW_COUNT_STATE "';END IF;",
                                   each->expect_rows);
    }
    return g_strdup(sql->str);
}

/* Leaves the rounds that fill no block. */
static bool run_blocks(Run *run, size_t *rounds, GError **error)
{
    size_t parameter_count = 0;
    g_autofree char *round = round_in_block(run->script, &parameter_count);
    for (size_t size = LARGEST_BLOCK_ROUNDS; round != NULL && size > 1; size /= 4) {
        if (size > *rounds || size * strlen(round) > LARGEST_BLOCK_BYTES)
            continue;
        g_autoptr(GString) block = g_string_new("BEGIN NOT ATOMIC ");
        for (size_t i = 0; i < size; i++)
            g_string_append(block, round);
        g_string_append(block, "END");
        for (; *rounds >= size; *rounds -= size) {
            g_autoptr(DbRows) rows = run_text(run, block->str, size * parameter_count, error);
            if (rows == NULL)
                return false;
        }
    }
    return true;
}

static bool run_pipelined(Run *run, GError **error)
{
    const DbScript *script = run->script;
    size_t total = script->rounds * script->statement_count;
    g_autofree int64_t *counts = g_new0(int64_t, total);
    GError *failure = NULL;
    run->db->deadline_us = run->deadline_us;
    if (!run->db->driver->run_pipelined(run->db, script, counts, &failure))
        return db_finish_call(run->db, failure, error);
    for (size_t i = 0; i < total; i++) {
        if (!check_count(run->db, &script->statements[i % script->statement_count], counts[i], error))
            return false;
    }
    return true;
}

bool db_run_script(Db *db, const DbScript *script, GError **error)
{
    g_assert(db->in_transaction && db->mode == DB_OPEN_FOR_USERS);
    Run run = {db, script, script->args, g_get_monotonic_time() + db->timeout_us};
    if (db->branch != NULL)
        run.deadline_us = MIN(run.deadline_us, db->branch_deadline_us);
    size_t rounds = script->rounds;
    if (rounds > 1 && db->driver->run_pipelined != NULL && db->transaction_error == NULL)
        return run_pipelined(&run, error);
    if (db->runs_blocks && !run_blocks(&run, &rounds, error))
        return false;
    for (; rounds > 0; rounds--) {
        if (!run_round(&run, error))
            return false;
    }
    return true;
}

bool db_check_statement(Db *db, const DbUserSql *statement, GError **error)
{
    g_autoptr(GArray) parameters = g_array_new(false, true, sizeof(DbArg));
    g_array_set_size(parameters, (guint)statement->parameter_count);
    DbStatement check = {statement->sql, parameters, .from_user = true, .prepare_only = true};
    g_autoptr(DbRows) rows = db_run_statement(db, &check, error);
    return rows != NULL;
}

/* Connecting again does it. */
void db_abandon_script(Db *db)
{
    if (db_traits(db)->dialect == DB_MYSQL)
        db_run_verbatim(db, "DO 0", NULL);
}

typedef struct {
    char *sql;
    DbRows *rows;
} Reading;

static bool read_rows(Db *db, void *data, GError **error)
{
    static const char *const READ_ONLY[] = {[DB_POSTGRES] = "SET TRANSACTION READ ONLY",
                                            [DB_MYSQL] = "START TRANSACTION READ ONLY",
                                            [DB_SQLITE] = "PRAGMA query_only = ON"};
    Reading *reading = data;
    g_autoptr(GArray) no_parameters = g_array_new(false, false, sizeof(DbArg));
    if (db_run_verbatim(db, READ_ONLY[db_traits(db)->dialect], error))
        reading->rows = db_run_statement(db, &(DbStatement){reading->sql, no_parameters, .may_scan = true}, error);
    return reading->rows != NULL;
}

DbRows *db_read_for_user(Db *db, const char *sql, GError **error)
{
    Reading reading = {(char *)sql};
    /* With a single writer, a transaction of ours would keep the application waiting. */
    if (!(db_traits(db)->single_writer ? read_rows(db, &reading, error)
                                       : db_transact_once(db, read_rows, &reading, error)))
        g_clear_pointer(&reading.rows, db_rows_free);
    return reading.rows;
}
