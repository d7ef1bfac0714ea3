#include "store/topics.h"

#include <inttypes.h>

#include "core/topic.h"

#define PAGE_ROWS 500
#define TOPIC_SEEN 0 /* in place of a filter's id */

#define INSERT_MATCHES "INSERT INTO outbox_topic (topic, filter_id) VALUES $1"
static const DbQuery INSERT = {INSERT_MATCHES " ON CONFLICT DO NOTHING",
                               .mysql = INSERT_MATCHES " ON DUPLICATE KEY UPDATE filter_id = filter_id"};
static const DbQuery KNOWN = {"SELECT topic FROM outbox_topic WHERE topic > $1 AND filter_id = 0"
                              " ORDER BY topic LIMIT " G_STRINGIFY(PAGE_ROWS)};

typedef struct {
    const char *topic;
    int64_t filter_id;
} Match;

static void add_match(GArray *matches, const char *topic, int64_t filter_id)
{
    g_array_append_vals(matches, &(Match){topic, filter_id}, 1);
}

static bool insert_matches(Db *db, const GArray *matches, GError **error)
{
    for (guint start = 0; start < matches->len; start += PAGE_ROWS) {
        DbArg args[PAGE_ROWS + 2] = {0};
        g_autoptr(GString) values = g_string_new(NULL);
        for (guint i = 0; i < PAGE_ROWS && start + i < matches->len; i++) {
            const Match *match = &g_array_index(matches, Match, start + i);
            args[i + 1] = db_text(match->topic);
            g_string_append_printf(values, "%s($%u, %" PRId64 ")", i > 0 ? ", " : "", i + 2, match->filter_id);
        }
        args[0] = db_sql(values->str);
        if (db_change(db, &INSERT, args, error) < 0)
            return false;
    }
    return true;
}

bool topics_add(Db *db, const Catalog *catalog, const GPtrArray *topics, GError **error)
{
    g_autoptr(GArray) matches = g_array_new(false, false, sizeof(Match));
    for (guint t = 0; t < topics->len; t++) {
        const char *topic = topics->pdata[t];
        add_match(matches, topic, TOPIC_SEEN);
        for (guint r = 0; r < catalog->routes->len; r++) {
            const GArray *filters = ((const StoredRoute *)catalog->routes->pdata[r])->filters;
            for (guint f = 0; f < filters->len; f++) {
                const Filter *filter = &g_array_index(filters, Filter, f);
                if (topic_matches_any(filter->patterns, topic))
                    add_match(matches, topic, filter->id);
            }
        }
    }
    return insert_matches(db, matches, error);
}

bool topics_add_filter(Db *db, int64_t filter_id, char *const *patterns, GError **error)
{
    char after[TOPIC_MAX_BYTES + 1] = "";
    for (size_t count = PAGE_ROWS; count == PAGE_ROWS;) {
        g_autoptr(DbRows) rows = db_run(db, &KNOWN, DB_ARGS(db_text(after)), error);
        if (rows == NULL)
            return false;
        count = db_rows_count(rows);
        g_autoptr(GArray) matches = g_array_new(false, false, sizeof(Match));
        for (size_t row = 0; row < count; row++) {
            const char *topic = db_rows_text(rows, row, 0);
            if (topic_matches_any(patterns, topic))
                add_match(matches, topic, filter_id);
            g_strlcpy(after, topic, sizeof after);
        }
        if (!insert_matches(db, matches, error))
            return false;
    }
    return true;
}
