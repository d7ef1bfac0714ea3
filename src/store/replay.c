#include "store/replay.h"

#include "store/columns.h"
#include "store/queues.h"
#include "store/routes.h"
#include "store/shards.h"

#define THESE " FROM outbox_dead WHERE route_id = $1 AND seq $2"
#define KEPT "seq, key_hash, holds, attempts, last_error, trail, " MESSAGE_COLUMNS

/* One that holds its key is made due by its queue, since an earlier row of the key may still be there. */
static const DbQuery COPY = {"INSERT INTO outbox_retry (route_id, due_at, replayed_at, retry_count, " KEPT ")"
                             " SELECT $3, CASE WHEN holds = 0 THEN {now} + $4 END, {now}, 0, " KEPT THESE};
static const DbQuery DELETE = {"DELETE" THESE};

typedef struct {
    int64_t route_id;
    const GArray *letters;
    int64_t delay_us;
    ReplayCounts counts;
} Replay;

static int64_t run_on(Db *db, const DbQuery *query, const Replay *replay, const GArray *seqs, int64_t to_route_id,
                      GError **error)
{
    if (seqs->len == 0)
        return 0;
    g_autofree char *these = numbers_condition(seqs);
    return db_change(db, query,
                     DB_ARGS(db_int(replay->route_id), db_sql(these), db_int(to_route_id), db_int(replay->delay_us)),
                     error);
}

static bool copy_to(Db *db, const Replay *replay, const GArray *seqs, int64_t route_id, GError **error)
{
    return seqs->len == 0 ||
           (shards_lock(db, route_id, NULL, error) && run_on(db, &COPY, replay, seqs, route_id, error) >= 0 &&
            shards_wake(db, route_id, error));
}

static bool replay_on_own_route(Db *db, void *data, GError **error)
{
    Replay *replay = data;
    g_autoptr(GArray) seqs = dead_seqs(replay->letters);
    g_autoptr(GArray) held = numbers_new();
    for (guint i = 0; i < replay->letters->len; i++) {
        const DeadLetter *letter = &g_array_index(replay->letters, DeadLetter, i);
        if (letter->holds)
            numbers_add(held, letter->key_hash);
    }
    return copy_to(db, replay, seqs, replay->route_id, error) &&
           (replay->counts.replayed = run_on(db, &DELETE, replay, seqs, 0, error)) >= 0 &&
           queues_advance_in(db, replay->route_id, held, replay->delay_us, error) >= 0;
}

/* A route that started earlier or was rewound has the message from the log. */
static bool has_from_log(const StoredRoute *route, const DeadLetter *letter)
{
    return stored_route_takes(route, letter->seq, letter->topic);
}

static GArray *routable_seqs(const Catalog *catalog, const GArray *letters)
{
    GArray *seqs = numbers_new();
    for (guint i = 0; i < letters->len; i++) {
        const DeadLetter *letter = &g_array_index(letters, DeadLetter, i);
        bool routable = catalog_takes(catalog, letter->topic);
        for (guint r = 0; !routable && r < catalog->routes->len; r++)
            routable = has_from_log(catalog->routes->pdata[r], letter);
        if (routable)
            numbers_add(seqs, letter->seq);
    }
    return seqs;
}

static bool route_afresh(Db *db, void *data, GError **error)
{
    Replay *replay = data;
    int64_t head = 0;
    g_autoptr(Catalog) catalog = routes_lock(db, &head, error);
    if (catalog == NULL)
        return false;
    for (guint r = 0; r < catalog->routes->len; r++) {
        const StoredRoute *route = catalog->routes->pdata[r];
        g_autoptr(GArray) seqs = numbers_new();
        for (guint i = 0; i < replay->letters->len; i++) {
            const DeadLetter *letter = &g_array_index(replay->letters, DeadLetter, i);
            if (stored_route_takes(route, NEVER, letter->topic) && !has_from_log(route, letter))
                numbers_add(seqs, letter->seq);
        }
        if (!copy_to(db, replay, seqs, route->id, error))
            return false;
    }
    g_autoptr(GArray) routed = routable_seqs(catalog, replay->letters);
    replay->counts = (ReplayCounts){run_on(db, &DELETE, replay, routed, 0, error), replay->letters->len - routed->len};
    return replay->counts.replayed >= 0;
}

bool replay_letters(Db *db, int64_t route_id, const GArray *letters, int64_t delay_us, ReplayCounts *counts,
                    GError **error)
{
    Replay replay = {route_id, letters, delay_us};
    if (!db_transact(db, route_id == ROUTE_NONE ? route_afresh : replay_on_own_route, &replay, error))
        return false;
    counts->replayed += replay.counts.replayed;
    counts->unrouted += replay.counts.unrouted;
    return true;
}

void replay_preview(const Catalog *catalog, int64_t route_id, const GArray *letters, ReplayCounts *counts)
{
    g_autoptr(GArray) seqs = route_id == ROUTE_NONE ? routable_seqs(catalog, letters) : dead_seqs(letters);
    counts->replayed += seqs->len;
    counts->unrouted += letters->len - seqs->len;
}
