#include "store/route_edit.h"

#include "core/error.h"
#include "store/log.h"
#include "store/numbers.h"
#include "store/removal.h"
#include "store/routes.h"
#include "store/shards.h"

static const DbQuery PAUSE = {"UPDATE outbox_route SET paused = $2 WHERE route_id = $1"};

/* The ids of filters are used again, so their topics go at once. */
static const DbQuery DROP[] = {
    {"UPDATE outbox_route SET dropped = 1 WHERE route_id = $1"},
    {"DELETE FROM outbox_lease WHERE route_id = $1"},
    {"DELETE FROM outbox_topic WHERE filter_id IN (SELECT filter_id FROM outbox_filter WHERE route_id = $1)",
     .may_scan = true},
    {"DELETE FROM outbox_filter WHERE route_id = $1", .may_scan = true},
    {"DELETE FROM outbox_alert_event WHERE route_id = $1", .may_scan = true},
};

static const DbQuery NOTE_REPEATS = {"UPDATE outbox_route SET repeats_to = $2 WHERE route_id = $1"};
static const DbQuery EXTEND_FILTER = {
    "UPDATE outbox_filter SET after_seq = $2 WHERE filter_id = $1 AND after_seq > $2"};

/* An erased message cannot be sent again, nor a replayed "no route" letter, so their rows stay. $3 is the first filter.
 */
#define NOT_ERASED_IN(table) \
    " AND (SELECT COUNT(*) FROM " table " m WHERE m.seq = h.seq AND m.headers = '" MESSAGE_ERASED "') = 0"
// clang-format off
static const DbQuery DELIVERED = {
    "SELECT h.seq FROM outbox_history h WHERE h.route_id = $1 AND h.seq > $2 AND h.discarded = 0"
    NOT_ERASED_IN("outbox_log") NOT_ERASED_IN("outbox_archive")
    " AND (SELECT COUNT(*) FROM outbox_topic t {join} outbox_filter f ON f.filter_id = t.filter_id"
    " WHERE t.topic = h.topic AND f.route_id = $1 AND (h.seq > f.after_seq OR f.filter_id = $3)"
    " AND h.seq <= f.last_seq) > 0 ORDER BY h.seq LIMIT " G_STRINGIFY(REMOVAL_MAX_ROWS)};
// clang-format on
static const DbQuery FORGET = {"DELETE FROM outbox_history WHERE route_id = $1 AND seq $2"};

typedef struct Edit Edit;
struct Edit {
    int64_t route_id;
    bool (*change)(Db *db, const Edit *edit, GError **error);
    const void *data;

    const StoredRoute *route;
    int64_t head;
    Shards shards;
};

static bool edit_locked(Db *db, void *data, GError **error)
{
    Edit *edit = data;
    g_autoptr(Catalog) catalog = routes_lock(db, &edit->head, error);
    if (catalog == NULL || !shards_lock(db, edit->route_id, &edit->shards, error))
        return false;
    edit->route = catalog_route(catalog, edit->route_id);
    return edit->change(db, edit, error) && routes_announce(db, error);
}

static bool set_paused(Db *db, const Edit *edit, GError **error)
{
    return db_change(db, &PAUSE, DB_ARGS(db_int(edit->route_id), db_int(*(const bool *)edit->data)), error) >= 0;
}

bool route_edit_pause(Db *db, int64_t route_id, bool paused, GError **error)
{
    return db_transact(db, edit_locked, &(Edit){route_id, set_paused, &paused}, error);
}

static bool contains_all(char *const *patterns, char *const *wanted)
{
    while (*wanted != NULL && g_strv_contains((const char *const *)patterns, *wanted))
        wanted++;
    return *wanted == NULL;
}

bool route_edit_filter_is(const StoredRoute *route, char *const *patterns)
{
    char **current = g_array_index(route->filters, Filter, route->filters->len - 1).patterns;
    return contains_all(current, patterns) && contains_all(patterns, current);
}

static bool apply(Db *db, const Edit *edit, GError **error)
{
    const RouteConfig *config = edit->data;
    return (route_edit_filter_is(edit->route, config->topics) ||
            routes_set_filter(db, edit->route_id, edit->head, config->topics, error)) &&
           (edit->route->shards == config->shards ||
            shards_replace(db, edit->route_id, &edit->shards, config->shards, error));
}

bool route_edit_apply(Db *db, int64_t route_id, const RouteConfig *config, GError **error)
{
    return db_transact(db, edit_locked, &(Edit){route_id, apply, config}, error);
}

static bool drop(Db *db, const Edit *edit, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(DROP); i++) {
        if (db_change(db, &DROP[i], DB_ARGS(db_int(edit->route_id)), error) < 0)
            return false;
    }
    return true;
}

bool route_edit_drop(Db *db, int64_t route_id, GError **error)
{
    return db_transact(db, edit_locked, &(Edit){route_id, drop}, error);
}

static int64_t first_filter_id(const StoredRoute *route)
{
    return g_array_index(route->filters, Filter, 0).id;
}

/* Returns the seqs of one batch. */
static GArray *forget_after(Db *db, const StoredRoute *route, int64_t after_seq, GError **error)
{
    g_autoptr(DbRows) rows =
        db_run(db, &DELIVERED, DB_ARGS(db_int(route->id), db_int(after_seq), db_int(first_filter_id(route))), error);
    if (rows == NULL)
        return NULL;
    g_autoptr(GArray) seqs = numbers_of_column(rows, 0);
    g_autofree char *these = seqs->len > 0 ? numbers_condition(seqs) : NULL;
    if (these != NULL && db_change(db, &FORGET, DB_ARGS(db_int(route->id), db_sql(these)), error) < 0)
        return NULL;
    return g_steal_pointer(&seqs);
}

typedef struct {
    const Rewind *before;
    Rewind after;
} RewindStep;

static bool rewind_locked(Db *db, void *data, GError **error)
{
    RewindStep *step = data;
    Rewind *rewind = &step->after;
    *rewind = *step->before;
    int64_t head = 0;
    LogAnchor first;
    g_autoptr(Catalog) catalog = routes_lock(db, &head, error);
    if (catalog == NULL || !shards_lock(db, rewind->route_id, NULL, error) ||
        !log_anchor_read(db, rewind->position + 1, &first, error))
        return false;
    if (rewind->position < head && first.logged_at_us == 0)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "retention has just deleted the first of those messages");

    /* The route goes on meanwhile and may add rows anywhere, so the step that moves it has looked from the start. */
    const StoredRoute *route = catalog_route(catalog, rewind->route_id);
    bool from_start = rewind->forgotten_to == 0;
    g_autoptr(GArray) seqs = forget_after(db, route, from_start ? rewind->position : rewind->forgotten_to, error);
    if (seqs == NULL)
        return false;
    rewind->forgotten += seqs->len;
    rewind->forgotten_to = seqs->len == REMOVAL_MAX_ROWS ? numbers_at(seqs, seqs->len - 1) : 0;
    rewind->done = from_start && rewind->forgotten_to == 0;
    return !rewind->done || (db_change(db, &EXTEND_FILTER,
                                       DB_ARGS(db_int(first_filter_id(route)), db_int(rewind->position)), error) >= 0 &&
                             db_change(db, &NOTE_REPEATS, DB_ARGS(db_int(route->id), db_int(head)), error) >= 0 &&
                             shards_fence(db, route->id, rewind->position, error) && routes_announce(db, error));
}

bool route_edit_rewind_step(Db *db, Rewind *rewind, GError **error)
{
    RewindStep step = {rewind};
    if (!db_transact(db, rewind_locked, &step, error))
        return false;
    *rewind = step.after;
    return true;
}
