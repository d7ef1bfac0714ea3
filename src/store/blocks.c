#include "store/blocks.h"

#include <inttypes.h>

#define INSERT_BLOCKS "INSERT INTO outbox_block (id_block, seq_block) VALUES $1"
static const DbQuery NOTE = {INSERT_BLOCKS " ON CONFLICT DO NOTHING",
                             .mysql = INSERT_BLOCKS " ON DUPLICATE KEY UPDATE seq_block = seq_block",
                             .may_defer = true};
static const DbQuery BLOCKS = {"SELECT seq_block FROM outbox_block WHERE id_block = $1"};
#define SEARCH_IN(table) "SELECT seq FROM " table " WHERE seq BETWEEN $1 AND $2 AND id = $3 AND created_at = $4"
static const DbQuery SEARCH = {SEARCH_IN("outbox_log") " UNION ALL " SEARCH_IN("outbox_archive")};
static const DbQuery FORGET = {"DELETE FROM outbox_block WHERE seq_block < $1"};

bool blocks_note(Db *db, const GArray *ids, int64_t head, const int64_t *head_id, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    const int64_t *previous = head_id;
    for (guint i = 0; i < ids->len; i++) {
        const int64_t *id = &g_array_index(ids, int64_t, i);
        int64_t seq = head + 1 + i;
        if (previous == NULL || *id / BLOCK_SIZE != *previous / BLOCK_SIZE || seq % BLOCK_SIZE == 0)
            g_string_append_printf(values, "%s(%" PRId64 ", %" PRId64 ")", values->len > 0 ? ", " : "",
                                   *id / BLOCK_SIZE, seq / BLOCK_SIZE);
        previous = id;
    }
    return values->len == 0 || db_change(db, &NOTE, DB_ARGS(db_sql(values->str)), error) >= 0;
}

int64_t blocks_find(Db *db, MessageOrigin origin, GError **error)
{
    g_autoptr(DbRows) blocks = db_run(db, &BLOCKS, DB_ARGS(db_int(origin.row_id / BLOCK_SIZE)), error);
    if (blocks == NULL)
        return -1;
    for (size_t row = 0; row < db_rows_count(blocks); row++) {
        int64_t first = db_rows_int(blocks, row, 0) * BLOCK_SIZE;
        g_autoptr(DbRows) found = db_run(
            db, &SEARCH,
            DB_ARGS(db_int(first), db_int(first + BLOCK_SIZE - 1), db_int(origin.row_id), db_int(origin.created_at_us)),
            error);
        if (found == NULL || db_rows_count(found) > 0)
            return found != NULL ? db_rows_int(found, 0, 0) : -1;
    }
    return 0;
}

bool blocks_forget(Db *db, int64_t last_seq, GError **error)
{
    return db_change(db, &FORGET, DB_ARGS(db_int((last_seq + 1) / BLOCK_SIZE)), error) >= 0;
}
