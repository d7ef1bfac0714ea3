#include "database.h"

#include "commits.h"
#include "store/schema.h"

static const struct {
    const char *name;
    const char *columns; /* each starts with @, for NEW or OLD */
} WATCHED[TABLES] = {
    [TABLE_MESSAGE] = {"message", "@id"},
    [TABLE_LOG] = {"log", "@seq, @id"},
    [TABLE_ARCHIVE] = {"archive", "@seq, @id"},
    [TABLE_ROUTE] = {"route", "@route_id"},
    [TABLE_FILTER] = {"filter", "@route_id"},
    [TABLE_INSTANCE] = {"instance", "@instance_id, @expires_at"},
    [TABLE_LEASE] = {"lease", "@route_id, @shard, @owner_id, @token, @position_seq"},
    [TABLE_RETRY] = {"retry", "@route_id, @seq, @holds, @due_at, @retry_count"},
    [TABLE_DEAD] = {"dead", "@route_id, @seq, @holds"},
    [TABLE_HISTORY] = {"history", "@route_id, @seq, @discarded"},
    [TABLE_ALERT] = {"alert_event", "@route_id, @dead_count"},
};

static sqlite3 *last_opened;

static int note_opened(sqlite3 *sqlite, G_GNUC_UNUSED char **error, G_GNUC_UNUSED const void *api)
{
    last_opened = sqlite;
    return SQLITE_OK;
}

static void written(sqlite3_context *context, int count, sqlite3_value **values)
{
    Database *database = sqlite3_user_data(context);
    Write write = {(Table)sqlite3_value_int(values[0]), (Verb)sqlite3_value_int(values[1])};
    for (int i = 2; i < count; i++)
        write.values[i - 2] = sqlite3_value_int64(values[i]);
    g_array_append_val(database->writes, write);
}

static void watch_tables(Database *database)
{
    static const char *const VERBS[] = {[INSERTED] = "INSERT", [UPDATED] = "UPDATE", [DELETED] = "DELETE"};
    sqlite3_create_function(database->sqlite, "written", -1, SQLITE_UTF8, database, written, NULL, NULL);
    for (Table table = 0; table < TABLES; table++) {
        for (Verb verb = INSERTED; verb <= DELETED; verb++) {
            g_autoptr(GString) sql = g_string_new(NULL);
            g_string_printf(sql,
                            "CREATE TRIGGER watch_%u_%u AFTER %s ON outbox_%s BEGIN SELECT written(%u, %u, %s); END",
                            table, verb, VERBS[verb], WATCHED[table].name, table, verb, WATCHED[table].columns);
            g_string_replace(sql, "@", verb == DELETED ? "OLD." : "NEW.", 0);
            database_execute(database, sql->str);
        }
    }
}

Database *database_new(int index)
{
    Database *database = g_new0(Database, 1);
    database->index = index;
    database->writes = g_array_new(false, false, sizeof(Write));
    sqlite3_auto_extension((void (*)(void))note_opened);
    g_autoptr(GError) error = NULL;
    bool changed = false;
    database->db = db_new("sqlite::memory:", DB_OPEN_CREATE, &error);
    db_set_timeout(database->db, DAY);
    REQUIRE(schema_install(database->db, &changed, &error) &&
                schema_check(database->db, &database->installation, &error),
            "bug: %s", error->message);
    database->sqlite = last_opened;
    database_execute(database, "PRAGMA temp_store = MEMORY");
    g_autoptr(DbRows) extras = database_query(
        database, "SELECT name FROM sqlite_schema WHERE tbl_name = 'outbox_message' AND type <> 'table'");
    REQUIRE(db_rows_count(extras) == 0, "G5: every INSERT pays for %s", db_rows_text(extras, 0, 0));
    watch_tables(database);
    sqlite3_prepare_v2(database->sqlite,
                       "INSERT INTO outbox_message (id, topic, msg_key, idempotency_key, headers, payload, deliver_at)"
                       " VALUES (?, ?, ?, ?, ?, ?, ?)",
                       -1, &database->enqueue, NULL);
    database->model = model_new(database);
    return database;
}

void database_free(Database *database)
{
    model_free(database->model);
    sqlite3_finalize(database->enqueue);
    db_free(database->db);
    g_array_unref(database->writes);
    g_free(database);
}

int64_t database_now(void)
{
    return (EPOCH_US + world_now()) / MILLISECOND * MILLISECOND;
}

void database_execute(Database *database, const char *sql)
{
    REQUIRE(sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK, "bug: %s: %s", sql,
            sqlite3_errmsg(database->sqlite));
}

DbRows *database_query(Database *database, const char *sql)
{
    g_autoptr(GError) error = NULL;
    DbRows *rows = db_run(database->db, &(DbQuery){sql}, NULL, &error);
    REQUIRE(rows != NULL, "bug: %s: %s", sql, error->message);
    return rows;
}

void database_committed(Database *database, const Process *writer)
{
    if (database->writes->len > 0)
        commit_check(database->model, database->writes, writer);
    g_array_set_size(database->writes, 0);
}

void database_roll_back(Database *database)
{
    if (!sqlite3_get_autocommit(database->sqlite))
        database_execute(database, "ROLLBACK");
    g_array_set_size(database->writes, 0);
}
