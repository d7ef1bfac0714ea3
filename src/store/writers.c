#include "store/writers.h"

#include "db/array.h"
#include "store/numbers.h"

/*
 * An INSERT takes the table's lock before it draws its id, and keeps it to the end of its transaction. A transaction
 * also holds a lock on each of its xids, of which a snapshot lists only the outermost.
 */
static const DbQuery LIST = {
    .postgres = "SELECT virtualtransaction, bool_or(pid IS NULL), MAX(CASE WHEN locktype = 'transactionid'"
                " AND mode = 'ExclusiveLock' THEN (SELECT x FROM txid_snapshot_xip(txid_current_snapshot()) x"
                " WHERE CAST(x % 4294967296 AS TEXT) = CAST(transactionid AS TEXT)) END) FROM pg_locks GROUP BY 1"
                " HAVING bool_or(locktype = 'relation' AND mode = 'RowExclusiveLock'"
                " AND relation = 'outbox_message'::regclass"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
    .may_scan = true};

/* Its locks would not do: they outlast the moment at which its rows can be seen. */
static const DbQuery ENDED = {
    .postgres =
        "SELECT 1 FROM unnest(CAST($1 AS BIGINT[])) x WHERE txid_visible_in_snapshot(x, txid_current_snapshot())",
    .recurs = true,
    .only_reads = true};

GArray *writers_list(Db *db, GError **error)
{
    g_autoptr(GArray) writers = g_array_new(false, false, sizeof(Writer));
    if (db_traits(db)->dialect != DB_POSTGRES)
        return g_steal_pointer(&writers);
    g_autoptr(DbRows) rows = db_run(db, &LIST, NULL, error);
    if (rows == NULL)
        return NULL;
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Writer writer = {.is_prepared = db_rows_int(rows, row, 1) != 0, .xid = db_rows_int(rows, row, 2)};
        g_strlcpy(writer.name, db_rows_text(rows, row, 0), sizeof writer.name);
        g_array_append_val(writers, writer);
    }
    return g_steal_pointer(&writers);
}

bool writers_contain(const GArray *writers, const Writer *writer)
{
    for (guint i = 0; i < writers->len; i++) {
        if (g_str_equal(g_array_index(writers, Writer, i).name, writer->name))
            return true;
    }
    return false;
}

int writers_any_ended(Db *db, const GArray *xids, GError **error)
{
    g_autoptr(GString) array = db_array_new(DB_ARG_INT, xids->len);
    for (guint i = 0; i < xids->len; i++)
        db_array_add(array, db_int(numbers_at(xids, i)));
    g_autoptr(DbRows) rows = db_run(db, &ENDED, DB_ARGS(db_array(array)), error);
    return rows != NULL ? db_rows_count(rows) > 0 : -1;
}
