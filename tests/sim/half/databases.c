#include <sqlite3.h>

#include "parts.h"
#include "store/schema.h"

static sqlite3 *last_opened;

static int note_opened(sqlite3 *sqlite, G_GNUC_UNUSED char **error, G_GNUC_UNUSED const void *api)
{
    last_opened = sqlite;
    return SQLITE_OK;
}

static int refuse_commit(G_GNUC_UNUSED void *data)
{
    return has_fault();
}

/* There is one connection, so an open business transaction's lock on its decision row is played by a trigger. */
static void is_running(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    sqlite3_result_int(context, order_named((const char *)sqlite3_value_text(values[0]))->business == BUSINESS_RUNNING);
}

static void changed_after_decision(G_GNUC_UNUSED sqlite3_context *context, G_GNUC_UNUSED int count,
                                   sqlite3_value **values)
{
    violation("G9: %s changed after its decision", sqlite3_value_text(values[0]));
}

static Db *open_database(const char *trigger)
{
    sqlite3_auto_extension((void (*)(void))note_opened);
    g_autoptr(GError) error = NULL;
    bool changed = false;
    Db *db = db_new("sqlite::memory:", DB_OPEN_CREATE, &error);
    db_set_timeout(db, DAY);
    REQUIRE(schema_install(db, &changed, &error), "bug: %s", error->message);
    sqlite3_create_function(last_opened, "is_running", 1, SQLITE_UTF8, NULL, is_running, NULL, NULL);
    sqlite3_create_function(last_opened, "changed", 1, SQLITE_UTF8, NULL, changed_after_decision, NULL, NULL);
    REQUIRE(db_run_verbatim(db, trigger, &error), "bug: %s", error->message);
    sqlite3_commit_hook(last_opened, refuse_commit, NULL);
    return db;
}

void databases_begin(void)
{
    cast.home = open_database(
        "CREATE TRIGGER final BEFORE UPDATE ON outbox_half WHEN OLD.state >= 2 BEGIN SELECT changed(OLD.id); END");
    cast.shop = open_database("CREATE TRIGGER locked BEFORE INSERT ON outbox_decision WHEN is_running(NEW.id)"
                              " BEGIN SELECT RAISE(ABORT, 'locked'); END");
}

void databases_end(void)
{
    db_free(cast.home);
    db_free(cast.shop);
}

static DbRows *query(Db *db, const char *sql)
{
    g_autoptr(GError) error = NULL;
    DbRows *rows = db_run(db, &(DbQuery){sql}, NULL, &error);
    REQUIRE(rows != NULL, "bug: %s: %s", sql, error->message);
    return rows;
}

int64_t count_rows(Db *db, const char *rows)
{
    g_autofree char *sql = g_strconcat("SELECT COUNT(*) FROM ", rows, NULL);
    g_autoptr(DbRows) count = query(db, sql);
    return db_rows_int(count, 0, 0);
}

void audit_releases(void)
{
    g_autoptr(DbRows) rows = query(cast.home, "SELECT COALESCE(payload, ''), COUNT(*) FROM outbox_message GROUP BY 1");
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Order *order = order_named(db_rows_text(rows, row, 0));
        order->releases = (int)db_rows_int(rows, row, 1);
        REQUIRE(order->releases == 1, "G9: %s was enqueued %d times", order->id, order->releases);
        REQUIRE(order->business == BUSINESS_COMMITTED, "G9: %s was enqueued, but has not committed", order->id);
    }
}
