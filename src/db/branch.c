#include "db/branch.h"

#include <string.h>

#include "core/error.h"
#include "db/driver.h"

#define XA_PART_BYTES 64

static const DbQuery LIST = {
    .postgres = "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()",
    .mysql = "XA RECOVER",
};
#define XA_RECOVER_DATA 3 /* the column with both parts of the id, joined */

static const DbQuery HOLDER = {.mysql = "SELECT IS_USED_LOCK($1)"};
static const DbQuery CAPACITY = {.postgres = "SELECT CAST(current_setting('max_prepared_transactions') AS INTEGER)"};

static bool is_mysql(const Db *db)
{
    return db_traits(db)->dialect == DB_MYSQL;
}

static char *as_literal(const Db *db, const char *name)
{
    g_assert(strpbrk(name, "'\\") == NULL);
    int first = (int)MIN(strlen(name), XA_PART_BYTES);
    return is_mysql(db) ? g_strdup_printf("'%.*s','%s'", first, name, name + first) : g_strdup_printf("'%s'", name);
}

Db *db_new_for_branches(const char *url, int64_t timeout_us, GError **error)
{
    Db *db = db_new(url, DB_OPEN_FOR_USERS, error);
    if (db != NULL) {
        g_assert(db_traits(db)->dialect != DB_SQLITE);
        db->for_branches = true;
        db_set_timeout(db, timeout_us);
    }
    return db;
}

typedef struct {
    DbWork work;
    void *data;
    bool worked;
} Attempt;

static bool attempt_work(Db *db, void *data, GError **error)
{
    Attempt *attempt = data;
    attempt->worked = attempt->work(db, attempt->data, error);
    db->holds_branch = attempt->worked && is_mysql(db);
    return attempt->worked;
}

DbBranchFate db_branch_prepare(Db *db, const char *name, int64_t deadline_us, bool awaited, DbWork work, void *data,
                               GError **error)
{
    g_assert(db->for_branches && !db->holds_branch);
    g_autofree char *literal = as_literal(db, name);
    Attempt attempt = {work, data};
    db->branch = literal;
    db->branch_deadline_us = deadline_us;
    db->branch_is_awaited = awaited;
    bool prepared = db_transact_once(db, attempt_work, &attempt, error);
    bool asked = attempt.worked || db->prepare_is_out;
    db->branch = NULL;
    db->prepare_is_out = false;
    if (prepared)
        return DB_BRANCH_PREPARED;
    db->holds_branch = false;
    return asked && !db->connected ? DB_BRANCH_UNKNOWN : DB_BRANCH_UNDONE;
}

GPtrArray *db_branch_list(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &LIST, NULL, error);
    if (rows == NULL)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Bytes name = db_rows_bytes(rows, row, is_mysql(db) ? XA_RECOVER_DATA : 0);
        if (name.data != NULL && strlen(name.data) == name.length)
            g_ptr_array_add(names, g_strdup(name.data));
    }
    return names;
}

static bool is_listed(Db *db, const char *name, bool *listed, GError **error)
{
    g_autoptr(GPtrArray) names = db_branch_list(db, error);
    *listed = names != NULL && g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
    return names != NULL;
}

static bool fail_as_attached(GError **error)
{
    return db_fail(error, DB_ERROR_CONFLICT, "the branch is still attached to the connection that prepared it", NULL);
}

/*
 * As MariaDB detaches a branch, it offers it to other sessions a moment before InnoDB does. An XA COMMIT in between
 * succeeds, commits nothing, and hides the branch until the server restarts. Nothing shows when a closing session is
 * past that moment. So ours detach within XA PREPARE, and hold a lock with the branch's name until after it.
 */
static bool check_detached(Db *db, const char *name, GError **error)
{
    g_autoptr(DbRows) holder = db_run(db, &HOLDER, DB_ARGS(db_text(name)), error);
    return holder != NULL && (db_rows_is_null(holder, 0, 0) || fail_as_attached(error));
}

static bool run_ending(Db *db, const char *name, bool commit, GError **error)
{
    g_autofree char *literal = as_literal(db, name);
    const char *verb = commit ? "COMMIT" : "ROLLBACK";
    g_autofree char *sql =
        is_mysql(db) ? g_strdup_printf("XA %s %s", verb, literal) : g_strdup_printf("%s PREPARED %s", verb, literal);
    g_autoptr(GError) failure = NULL;
    /* 1402 is for a branch that wrote nothing, which the server rolled back as it detached it. */
    if (db_run_verbatim(db, sql, &failure) || g_str_has_suffix(failure->message, "(SQLSTATE 42704)") ||
        g_str_has_suffix(failure->message, "(MySQL error 1402)"))
        return true;
    /* A branch is also unknown while it is attached to another connection. */
    bool listed = false;
    if (g_str_has_suffix(failure->message, "(MySQL error 1397)"))
        return is_listed(db, name, &listed, error) && (!listed || fail_as_attached(error));
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool end_from_elsewhere(Db *db, const char *name, bool commit, GError **error)
{
    bool listed = true;
    if (is_mysql(db) && !is_listed(db, name, &listed, error))
        return false;
    return !listed || ((!db->keeps_branches || check_detached(db, name, error)) && run_ending(db, name, commit, error));
}

bool db_branch_end(Db *db, const char *name, bool commit, GError **error)
{
    bool held = db->holds_branch;
    bool ended = held ? run_ending(db, name, commit, error) : end_from_elsewhere(db, name, commit, error);
    db->holds_branch = false;
    if ((held && !ended) || db->carried_large_data)
        db_hang_up(db);
    return ended;
}

bool db_branch_check(Db *db, GError **error)
{
    if (is_mysql(db)) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(GPtrArray) names = db_branch_list(db, &failure);
        if (names == NULL && failure->code == DB_ERROR_FAILED)
            return outbox_fail(
                error, OUTBOX_ERROR_USAGE,
                "recovery could not list its branches: %s\nhint: GRANT XA_RECOVER_ADMIN ON *.* to the user",
                failure->message);
        if (names == NULL)
            g_propagate_error(error, g_steal_pointer(&failure));
        return names != NULL;
    }
    g_autoptr(DbRows) rows = db_run(db, &CAPACITY, NULL, error);
    return rows != NULL &&
           (db_rows_int(rows, 0, 0) > 0 ||
            outbox_fail(
                error, OUTBOX_ERROR_USAGE,
                "max_prepared_transactions is 0, so this server cannot prepare a transaction\n"
                "hint: set it to at least transactions.connections times the number of instances, and restart"));
}
