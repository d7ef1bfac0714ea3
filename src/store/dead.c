#include "store/dead.h"

#include <inttypes.h>
#include <string.h>

#include "core/topic.h"
#include "store/numbers.h"
#include "store/removal.h"

enum {
    LETTER_SEQ,
    LETTER_ID,
    LETTER_CREATED_AT,
    LETTER_KEY_HASH,
    LETTER_HOLDS,
    LETTER_SIZE,
    LETTER_DIED_AT,
    LETTER_ATTEMPTS,
    LETTER_TOPIC,
    LETTER_KEY,
    LETTER_ERROR,
};

/* $2 is the filter, with $1, $3 to $6 and $9 as its values. Adding 0 to a column keeps the planner from its indexes. */
#define LETTERS                                                                                    \
    "SELECT seq, id, created_at, key_hash, holds, size, died_at, attempts, substr(topic, 1, 256)," \
    " substr(msg_key, 1, 513), last_error FROM "
#define PAGE_LIMIT " LIMIT " G_STRINGIFY(REMOVAL_MAX_ROWS)

/* Through the index on the key or the id. */
static const DbQuery NAMED_PAGE = {LETTERS "outbox_dead WHERE route_id + 0 = $7 AND $2 AND seq + 0 > $8"
                                           " ORDER BY seq + 0" PAGE_LIMIT};

/* Other filters may pass over every letter, so they read an index that has their columns and no payload. */
#define INDEXED " WHERE {dead_topic} IS NOT NULL AND $2"
#define FOUND(hint) \
    "(SELECT seq AS found FROM outbox_dead " hint INDEXED " AND route_id = $7 AND seq > $8 ORDER BY seq" PAGE_LIMIT ")"
// clang-format off
static const DbQuery PAGE = {
    .postgres = LETTERS FOUND("") " f, LATERAL (SELECT * FROM outbox_dead WHERE route_id = $7 AND seq = found LIMIT 1) d"
                " ORDER BY found",
    .mysql = LETTERS FOUND("FORCE INDEX (outbox_dead_filter)") " f STRAIGHT_JOIN outbox_dead FORCE INDEX (PRIMARY)"
             " ON route_id = $7 AND seq = found ORDER BY found",
    .sqlite = LETTERS "outbox_dead WHERE route_id = $7 AND seq IN " FOUND("INDEXED BY outbox_dead_filter")
              " ORDER BY seq"};
// clang-format on

/* Patterns are matched in C, so with one the groups are split by topic too ($8). They are in the index's order. */
#define GROUPS(from)                                                                                        \
    "SELECT route_id, {dead_cause}, substr(MIN({dead_topic}), 1, 256), COUNT(*), SUM(holds), MIN(died_at)," \
    " MAX(died_at) FROM outbox_dead " from " AND ($7 < 0 OR route_id + 0 = $7) GROUP BY {dead_cause}, route_id$8"
static const DbQuery NAMED_SUMMARY = {GROUPS("WHERE $2"), .may_scan = true};
static const DbQuery SUMMARY = {.postgres = GROUPS(INDEXED),
                                .mysql = GROUPS("FORCE INDEX (outbox_dead_cause)" INDEXED),
                                .sqlite = GROUPS("INDEXED BY outbox_dead_cause" INDEXED)};

/* A LIKE pattern for at least the topics that match, so that the database passes over nearly all others. */
static char *as_like(const char *pattern)
{
    GString *like = g_string_new(pattern);
    g_string_replace(like, "#.", "#", 0);
    g_string_replace(like, ".#", "#", 0);
    g_strdelimit(like->str, "*#\\", '%');
    return g_string_free(like, false);
}

static char *condition_of(const DeadFilter *filter)
{
    GString *sql = g_string_new("died_at + 0 >= $5 AND died_at + 0 < $6");
    g_string_append(sql, filter->key != NULL ? " AND {key_is_$1}" : "");
    g_string_append(sql, filter->topic != NULL ? " AND {dead_topic} LIKE $3" : "");
    g_string_append(sql, filter->error != NULL ? " AND {instr}(last_error, $4) > 0" : "");
    g_string_append(sql, filter->cause != NULL ? " AND {dead_cause} = $9" : "");
    if (filter->origins != NULL) {
        g_autoptr(GString) ids = g_string_new(NULL);
        g_autoptr(GString) pairs = g_string_new(NULL);
        for (guint i = 0; i < filter->origins->len; i++) {
            MessageOrigin origin = g_array_index(filter->origins, MessageOrigin, i);
            g_string_append_printf(ids, "%s%" PRId64, i > 0 ? ", " : "", origin.row_id);
            g_string_append_printf(pairs, " WHEN id = %" PRId64 " AND created_at = %" PRId64 " THEN 1", origin.row_id,
                                   origin.created_at_us);
        }
        g_string_append_printf(sql, " AND id IN (%s) AND CASE%s END = 1", ids->str, pairs->str);
    }
    return g_string_free(sql, false);
}

static bool names_letters(const DeadFilter *filter)
{
    return filter->key != NULL || filter->origins != NULL;
}

static DbRows *run_filtered(Db *db, const DbQuery *query, const DeadFilter *filter, int64_t route_id, DbArg last,
                            GError **error)
{
    g_autofree char *condition = condition_of(filter);
    g_autofree char *like = filter->topic != NULL ? as_like(filter->topic) : NULL;
    return db_run(db, query,
                  DB_ARGS(db_text(filter->key), db_sql(condition), db_text(like), db_text(filter->error),
                          db_int(filter->since_us), db_int(filter->until_us), db_int(route_id), last,
                          db_text(filter->cause)),
                  error);
}

static const char *topic_at(const DbRows *rows, size_t row, size_t column)
{
    Bytes topic = db_rows_bytes(rows, row, column);
    return topic_is_valid(topic.data, topic.length) ? topic.data : "";
}

static bool takes_topic(const DeadFilter *filter, const char *topic)
{
    return filter->topic == NULL || (topic[0] != '\0' && topic_matches(filter->topic, topic));
}

static DeadLetter letter_at(const DbRows *rows, size_t row)
{
    return (DeadLetter){
        .seq = db_rows_int(rows, row, LETTER_SEQ),
        .origin = {db_rows_int(rows, row, LETTER_ID), db_rows_int(rows, row, LETTER_CREATED_AT)},
        .key_hash = db_rows_int(rows, row, LETTER_KEY_HASH),
        .holds = db_rows_int(rows, row, LETTER_HOLDS) != 0,
        .died_at_us = db_rows_int(rows, row, LETTER_DIED_AT),
        .attempts = db_rows_int(rows, row, LETTER_ATTEMPTS),
        .topic = topic_at(rows, row, LETTER_TOPIC),
        .key = db_rows_text(rows, row, LETTER_KEY),
        .last_error = db_rows_text(rows, row, LETTER_ERROR),
    };
}

bool dead_walk_next(DeadWalk *walk, Db *db, size_t max_rows, GError **error)
{
    if (walk->letters == NULL)
        walk->letters = g_array_new(false, false, sizeof(DeadLetter));
    g_array_set_size(walk->letters, 0);
    while (walk->letters->len == 0) {
        if (walk->rows == NULL || walk->next_row == REMOVAL_MAX_ROWS) {
            g_clear_pointer(&walk->rows, db_rows_free);
            walk->next_row = 0;
            walk->rows = run_filtered(db, names_letters(walk->filter) ? &NAMED_PAGE : &PAGE, walk->filter,
                                      walk->route_id, db_int(walk->after_seq), error);
            if (walk->rows == NULL)
                return false;
        }
        size_t count = removal_fit(walk->rows, walk->next_row, max_rows, LETTER_SIZE);
        if (count == 0)
            break;
        for (; count > 0; count--) {
            DeadLetter letter = letter_at(walk->rows, walk->next_row++);
            walk->after_seq = letter.seq;
            if (takes_topic(walk->filter, letter.topic))
                g_array_append_val(walk->letters, letter);
        }
    }
    return true;
}

void dead_walk_clear(DeadWalk *walk)
{
    g_clear_pointer(&walk->letters, g_array_unref);
    g_clear_pointer(&walk->rows, db_rows_free);
}

GArray *dead_seqs(const GArray *letters)
{
    GArray *seqs = numbers_new();
    for (guint i = 0; i < letters->len; i++)
        numbers_add(seqs, g_array_index(letters, DeadLetter, i).seq);
    return seqs;
}

static void group_free(void *group)
{
    g_free(((DeadGroup *)group)->cause);
    g_free(group);
}

static int compare_groups(const void *left, const void *right)
{
    const DeadGroup *a = *(DeadGroup *const *)left;
    const DeadGroup *b = *(DeadGroup *const *)right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : g_strcmp0(a->cause, b->cause);
}

GPtrArray *dead_summarise(Db *db, int64_t route_id, const DeadFilter *filter, GError **error)
{
    g_autoptr(DbRows) rows = run_filtered(db, names_letters(filter) ? &NAMED_SUMMARY : &SUMMARY, filter, route_id,
                                          db_sql(filter->topic != NULL ? ", {dead_topic}" : ""), error);
    if (rows == NULL)
        return NULL;
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if (!takes_topic(filter, topic_at(rows, row, 2)))
            continue;
        const char *cause = db_rows_is_null(rows, row, 1) ? "" : db_rows_text(rows, row, 1);
        g_autofree char *name = g_strdup_printf("%" PRId64 " %s", db_rows_int(rows, row, 0), cause);
        DeadGroup *group = g_hash_table_lookup(by_name, name);
        if (group == NULL) {
            group = g_new(DeadGroup, 1);
            *group = (DeadGroup){db_rows_int(rows, row, 0), g_strdup(cause), .first_at_us = NEVER};
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_name, g_steal_pointer(&name), group);
        }
        group->count += db_rows_int(rows, row, 3);
        group->holding += db_rows_int(rows, row, 4);
        group->first_at_us = MIN(group->first_at_us, db_rows_int(rows, row, 5));
        group->last_at_us = MAX(group->last_at_us, db_rows_int(rows, row, 6));
    }
    g_ptr_array_sort(groups, compare_groups);
    return groups;
}
