#include "alert/reconcile.h"

#include <string.h>

#include "alert/reconcile_query.h"
#include "core/error.h"
#include "db/script.h"
#include "store/key_search.h"
#include "store/lease.h"

/* An application's clock may be ahead of the database's, and a column may round its time up. */
#define CLOCK_SLACK_US SECOND

void reconciliation_free(Reconciliation *reconciliation)
{
    g_ptr_array_unref(reconciliation->missing);
    g_free(reconciliation);
}

bool reconcile_check(const ReconcileConfig *config, DbDialect dialect, GError **error)
{
    bool uses_since = false;
    g_autofree char *sql = reconcile_query(config, dialect, 0, 0, &uses_since, error);
    return sql != NULL;
}

/* Leaves out what retention has deleted, and what it may delete before the search has ended. */
static int64_t window_start(const ReconcileConfig *config, const RetentionConfig *retention, int64_t now_us,
                            int64_t horizon_us)
{
    int64_t kept_us = MAX(retention->log_us, retention->archive_us);
    int64_t reach_us = kept_us == NEVER ? NEVER : kept_us - MIN(2 * config->timeout_us, kept_us / 2);
    return MAX(now_us - MIN(config->window_us, reach_us), horizon_us > 0 ? horizon_us + CLOCK_SLACK_US : 0);
}

static bool collect_keys(const DbRows *rows, size_t max_rows, GHashTable *keys, GError **error)
{
    for (size_t row = 0; row < MIN(db_rows_count(rows), max_rows); row++) {
        Bytes key = db_rows_bytes(rows, row, 0);
        if (key.length == 0 || key.length > MESSAGE_MAX_KEY_BYTES || !g_utf8_validate_len(key.data, key.length, NULL))
            return outbox_fail(error, OUTBOX_ERROR_FAILED,
                               "the query gave a value that cannot be a key: NULL, empty, binary or over %d bytes\n"
                               "hint: select the key as text, exactly as the application writes it in the message",
                               MESSAGE_MAX_KEY_BYTES);
        g_hash_table_add(keys, (char *)key.data);
    }
    return true;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Of the keys that were not found, says whether they are missing or may have had a message. */
static bool judge_unfound(Db *db, const KeySearch *search, Reconciliation *result, GError **error)
{
    int64_t horizon_us = 0;
    if (!key_search_horizon(db, &horizon_us, error))
        return false;
    if (horizon_us > search->since_us) {
        result->doubt = "some rows have no message, but retention may have deleted theirs";
        result->remedy = "limit the query to rows from :since on; if it is, run it again";
    } else if (search->erased >= g_hash_table_size(search->keys)) {
        result->doubt = "some rows have no message, but as many messages were erased, with their idempotency keys";
        result->remedy = "leave the rows of erased keys out of the query";
    } else {
        GHashTableIter each;
        g_hash_table_iter_init(&each, search->keys);
        for (void *key = NULL; g_hash_table_iter_next(&each, &key, NULL);)
            g_ptr_array_add(result->missing, g_strdup(key));
        g_ptr_array_sort(result->missing, compare_texts);
    }
    return true;
}

Reconciliation *reconcile_run(Db *db, Db *users_db, const ReconcileConfig *config, const RetentionConfig *retention,
                              GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + config->timeout_us;
    db_set_timeout(db, config->timeout_us);
    int64_t now_us = 0;
    int64_t horizon_us = 0;
    if (!lease_clock(db, &now_us, error) || !key_search_horizon(db, &horizon_us, error))
        return NULL;
    int64_t since_us = window_start(config, retention, now_us, horizon_us);
    int64_t until_us = now_us - config->grace_us;
    bool uses_since = false;
    g_autofree char *sql = reconcile_query(config, db_traits(db)->dialect, since_us, until_us, &uses_since, error);
    db_set_timeout(users_db, deadline_us - g_get_monotonic_time());
    g_autoptr(DbRows) rows = sql != NULL ? db_read_for_user(users_db, sql, error) : NULL;
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    if (rows == NULL || !collect_keys(rows, (size_t)config->max_rows, keys, error))
        return NULL;

    g_autoptr(Reconciliation) result = g_new(Reconciliation, 1);
    *result =
        (Reconciliation){uses_since ? since_us : 0, g_hash_table_size(keys), g_ptr_array_new_with_free_func(g_free)};
    if (db_rows_count(rows) > (size_t)config->max_rows) {
        result->doubt = "the query names more than max_rows rows, and the rest were not looked at";
        result->remedy = "limit the query to rows from :since on, shorten the window, or raise max_rows";
    } else if (uses_since && since_us >= until_us) {
        result->doubt = "retention deletes messages before their rows are past the grace";
        result->remedy = "lengthen retention.archive, or shorten the grace";
    }
    KeySearch search = {keys, config->topics, config->match, result->since_us, deadline_us};
    if (!key_search_run(db, &search, error))
        return NULL;
    db_set_timeout(db, config->timeout_us);
    return g_hash_table_size(keys) == 0 || judge_unfound(db, &search, result, error) ? g_steal_pointer(&result) : NULL;
}
