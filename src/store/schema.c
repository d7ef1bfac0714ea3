/*
 * Every step of the schema can be repeated, and the last one writes the version. So MySQL, whose DDL cannot be rolled
 * back, needs no lock: installers that collide start again, and what a killed one left is finished by the next.
 */
#include "store/schema.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "store/numbers.h"

#define INSTALL_ATTEMPTS 5

static const DbQuery VERSION = {"SELECT version, installation FROM outbox_schema ORDER BY version DESC LIMIT 1"};
static const DbQuery COLUMNS = {
    .postgres = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0",
    .mysql = "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = $1",
    .sqlite = "SELECT name FROM pragma_table_info($1)",
    .may_scan = true,
};
static const DbQuery OTHER_ENGINE = {
    .mysql = "SELECT engine FROM information_schema.tables"
             " WHERE table_schema = DATABASE() AND table_name = 'outbox_message' AND engine <> 'InnoDB'",
};
static const DbQuery JOURNAL_MODE = {.sqlite = "PRAGMA journal_mode"};
/* Two CREATE ... IF NOT EXISTS at once can fail on PostgreSQL. The number is "outboxd" in ASCII. */
static const DbQuery TAKE_TURNS = {.postgres = "SELECT pg_advisory_xact_lock(31372865143011428)"};

static bool refuse_version(int64_t version, GError **error)
{
    return outbox_fail(error, OUTBOX_ERROR_FAILED,
                       "the database has schema version %" PRId64 ", which is %s than this outboxd's version %d\n"
                       "hint: %s",
                       version, version > SCHEMA_VERSION ? "newer" : "older", SCHEMA_VERSION,
                       version > SCHEMA_VERSION ? "use the outboxd that last ran `outboxd init` here, or a newer one"
                                                : "run `outboxd init`");
}

bool schema_check(Db *db, int64_t *installation, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(DbRows) rows = db_run(db, &VERSION, NULL, &failure);
    if (failure != NULL && !g_error_matches(failure, DB_ERROR, DB_ERROR_NO_TABLE)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (rows == NULL || db_rows_count(rows) == 0) {
        const char *cause = failure != NULL ? failure->message : "outbox_schema is empty";
        return outbox_fail(error, OUTBOX_ERROR_FAILED,
                           "the outbox schema is not installed: %.*s\nhint: check the URL, or run `outboxd init`",
                           (int)strcspn(cause, "\n"), cause);
    }
    *installation = db_rows_int(rows, 0, 1);
    return db_rows_int(rows, 0, 0) == SCHEMA_VERSION || refuse_version(db_rows_int(rows, 0, 0), error);
}

bool schema_check_journal(Db *db, GError **error)
{
    if (db_traits(db)->dialect != DB_SQLITE)
        return true;
    g_autoptr(DbRows) rows = db_run(db, &JOURNAL_MODE, NULL, error);
    /* Of the other modes, a file remembers none but WAL. */
    if (rows == NULL || !g_str_equal(db_rows_text(rows, 0, 0), "delete"))
        return rows != NULL;
    return outbox_fail(
        error, OUTBOX_ERROR_FAILED,
        "the SQLite file is not in WAL mode, so the relay's reads would block the application's commits\n"
        "hint: run `outboxd init`");
}

/* 0 for none. It asks the catalog first, since a failed statement would end the transaction. */
static bool read_version(Db *db, int64_t *version, GError **error)
{
    *version = 0;
    g_autoptr(DbRows) columns = db_run(db, &COLUMNS, DB_ARGS(db_text("outbox_schema")), error);
    if (columns == NULL || db_rows_count(columns) == 0)
        return columns != NULL;
    return (*version = number_read(db, &VERSION, NULL, error)) >= 0;
}

static bool has_column(const DbRows *columns, const char *name)
{
    for (size_t row = 0; row < db_rows_count(columns); row++) {
        if (g_ascii_strcasecmp(db_rows_text(columns, row, 0), name) == 0)
            return true;
    }
    return false;
}

static bool check_engine(Db *db, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &OTHER_ENGINE, NULL, error);
    if (rows == NULL || db_rows_count(rows) == 0)
        return rows != NULL;
    return outbox_fail(error, OUTBOX_ERROR_FAILED,
                       "outbox_message uses the %s engine, so a message could outlive a rollback\n"
                       "hint: run ALTER TABLE outbox_message ENGINE = InnoDB",
                       db_rows_text(rows, 0, 0));
}

static bool check_intake(Db *db, bool must_exist, GError **error)
{
    bool is_mysql = db_traits(db)->dialect == DB_MYSQL;
    const char *needed[] = {"id",      "created_at", "deliver_at",    "topic",           "msg_key",
                            "headers", "payload",    "payload_bytes", "idempotency_key", "deliver_at_us"};
    g_autoptr(DbRows) columns = db_run(db, &COLUMNS, DB_ARGS(db_text("outbox_message")), error);
    if (columns == NULL)
        return false;
    if (db_rows_count(columns) == 0)
        return !must_exist || outbox_fail(error, OUTBOX_ERROR_FAILED,
                                          "the outbox schema is installed, but outbox_message is missing\n"
                                          "hint: `outboxd init --print` shows how to create it");
    for (size_t i = 0; i < G_N_ELEMENTS(needed) - (is_mysql ? 0 : 1); i++) {
        if (!has_column(columns, needed[i]))
            return outbox_fail(error, OUTBOX_ERROR_FAILED,
                               "a table named outbox_message exists, but is not outboxd's: it has no column %s\n"
                               "hint: rename that table, or give outboxd another database or schema",
                               needed[i]);
    }
    return !is_mysql || check_engine(db, error);
}

static bool inspect(Db *db, bool *current, GError **error)
{
    int64_t version = 0;
    if (!read_version(db, &version, error))
        return false;
    if (version > SCHEMA_VERSION)
        return refuse_version(version, error);
    *current = version == SCHEMA_VERSION;
    return check_intake(db, *current, error);
}

static bool run_steps(Db *db, void *data, GError **error)
{
    bool *changed = data;
    *changed = false;
    DbDialect dialect = db_traits(db)->dialect;
    if (dialect == DB_POSTGRES && db_change(db, &TAKE_TURNS, NULL, error) < 0)
        return false;
    bool current = false;
    if (!inspect(db, &current, error))
        return false;
    if (current)
        return true;

    g_autofree char *script = schema_print(dialect);
    g_auto(GStrv) steps = g_strsplit(script, ";\n", -1);
    int64_t rows = 0;
    for (char **step = steps; *step != NULL && **step != '\0' && rows >= 0; step++)
        rows = db_change(db, &(DbQuery){*step, .may_scan = true}, NULL, error);
    *changed = rows > 0;
    return rows >= 0;
}

bool schema_install(Db *db, bool *changed, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;
        bool current = false;
        *changed = false;
        if (inspect(db, &current, &failure) &&
            (current || (db_traits(db)->transactional_ddl ? db_transact(db, run_steps, changed, &failure)
                                                          : run_steps(db, changed, &failure))))
            return true;
        bool collided = g_error_matches(failure, DB_ERROR, DB_ERROR_CONFLICT) ||
                        g_error_matches(failure, DB_ERROR, DB_ERROR_UNIQUE);
        if (!collided || attempt == INSTALL_ATTEMPTS) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}
