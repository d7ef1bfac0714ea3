/* A server's answer to EXPLAIN, with a row on each line and | between columns, read in each dialect. */
#include "db/driver.h"
#include "db/plan.h"
#include "db/rows.h"
#include "fuzz.h"

static bool pretend_to_connect(G_GNUC_UNUSED Db *db, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void pretend_to_disconnect(G_GNUC_UNUSED Db *db)
{
}

typedef struct {
    DbDriver driver;
    char **lines;
    size_t columns;
} Server;

/* Only MySQL has NULLs there. */
static bool answer(Db *db, G_GNUC_UNUSED const DbStatement *statement, DbRows *rows, G_GNUC_UNUSED GError **error)
{
    const Server *server = (const Server *)db->driver;
    rows->columns = server->columns;
    for (char **line = server->lines; *line != NULL; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, "|", (int)server->columns);
        for (size_t i = 0, count = g_strv_length(cells); i < server->columns; i++) {
            const char *cell = i < count ? cells[i] : "";
            db_rows_add_copy(rows, *cell == '\0' && db_traits(db)->dialect == DB_MYSQL ? NULL : cell, strlen(cell));
        }
    }
    return true;
}

static void ask(Db *db, GError **error)
{
    db_change(db, &(DbQuery){"SELECT 1"}, NULL, error);
}

static void read_plan(const char *url, size_t columns, char **lines)
{
    Server server = {.lines = lines, .columns = columns};
    g_autoptr(Db) db = db_new(url, DB_OPEN_EXISTING, NULL);
    server.driver = (DbDriver){db->driver->traits, .release = db->driver->release, .connect = pretend_to_connect,
                               .disconnect = pretend_to_disconnect, .run = answer};
    db->driver = &server.driver;
    g_autoptr(Plan) plan = db_plan(db, ask, NULL);
    g_assert(plan->reads->len <= g_strv_length(lines));
    for (guint i = 0; i < plan->reads->len; i++)
        g_assert(g_array_index(plan->reads, PlanRead, i).table[0] != '\0');
}

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 20);
    read_plan("postgresql://host/db", 1, lines);
    read_plan("mariadb://host/db", 10, lines);
    read_plan("mysql://host/db", 12, lines);
    read_plan("sqlite:db", 4, lines);
}
