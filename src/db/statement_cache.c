#include "db/statement_cache.h"

#include <string.h>

#include "core/units.h"

#define CAPACITY 32
#define LONGEST_SQL_BYTES (4 * KIB) /* longer texts hold lists of values, and do not come again */

typedef struct {
    char *sql;
    void *statement;
} Entry;

static void *remove_entry(StatementCache *cache, GList *link)
{
    if (link == NULL)
        return NULL;
    g_autofree Entry *entry = link->data;
    g_queue_delete_link(&cache->entries, link);
    g_free(entry->sql);
    return entry->statement;
}

static int compare_sql(const void *entry, const void *sql)
{
    return strcmp(((const Entry *)entry)->sql, sql);
}

void *statement_cache_take(StatementCache *cache, const char *sql)
{
    return remove_entry(cache, g_queue_find_custom(&cache->entries, sql, compare_sql));
}

void *statement_cache_put(StatementCache *cache, const char *sql, void *statement, bool recurs)
{
    if (!recurs && strlen(sql) > LONGEST_SQL_BYTES)
        return statement;
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){g_strdup(sql), statement};
    g_queue_push_head(&cache->entries, entry);
    return cache->entries.length > CAPACITY ? statement_cache_evict(cache) : NULL;
}

void *statement_cache_evict(StatementCache *cache)
{
    return remove_entry(cache, cache->entries.tail);
}
