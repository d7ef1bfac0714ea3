#include "store/passage.h"

#include "core/topic.h"

#define BLOCK_ROWS 1024
#define MAX_BLOCKS 32 /* kept at once */

#define TOPICS_OF(table) "SELECT seq, substr(topic, 1, 256) FROM " table " WHERE seq > $1 AND seq <= $2"
static const DbQuery TOPICS = {TOPICS_OF("outbox_archive") " UNION ALL " TOPICS_OF("outbox_log")};

Passage *passage_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)db_rows_free);
}

static const DbRows *read_block(Passage *passage, Db *db, int64_t block, GError **error)
{
    DbRows *rows = g_hash_table_lookup(passage, GSIZE_TO_POINTER(block));
    if (rows != NULL)
        return rows;
    if (g_hash_table_size(passage) == MAX_BLOCKS)
        g_hash_table_remove_all(passage);
    rows = db_run(db, &TOPICS, DB_ARGS(db_int(block * BLOCK_ROWS), db_int((block + 1) * BLOCK_ROWS)), error);
    if (rows != NULL)
        g_hash_table_insert(passage, GSIZE_TO_POINTER(block), rows);
    return rows;
}

bool passage_count(Passage *passage, Db *db, const StoredRoute *route, int64_t after, int64_t last, double *count,
                   GError **error)
{
    *count = 0;
    if (last <= after)
        return true;
    int64_t read_after = MAX(after, last - BLOCK_ROWS);
    for (int64_t block = read_after / BLOCK_ROWS; block * BLOCK_ROWS < last; block++) {
        const DbRows *rows = read_block(passage, db, block, error);
        if (rows == NULL)
            return false;
        for (size_t row = 0; row < db_rows_count(rows); row++) {
            int64_t seq = db_rows_int(rows, row, 0);
            Bytes topic = db_rows_bytes(rows, row, 1);
            *count += seq > read_after && seq <= last && topic_is_valid(topic.data, topic.length) &&
                      stored_route_takes(route, seq, topic.data);
        }
    }
    *count *= (double)(last - after) / (double)(last - read_after);
    return true;
}
