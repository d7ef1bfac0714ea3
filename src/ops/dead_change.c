#include "core/error.h"
#include "ops/dead_selection.h"
#include "store/numbers.h"
#include "store/removal.h"
#include "store/replay.h"
#include "store/shards.h"

#define BATCHES_PER_SECOND 10
/* Relays look for replayed letters once a second. Written this far ahead of their time, they still go out evenly. */
#define LEAD_US (1200 * MILLISECOND)
#define NAP_US (50 * MILLISECOND)

/* Shared by the databases' threads, since their letters go to the same destinations. */
typedef struct {
    GMutex lock;
    int64_t rate;
    int64_t next_us;
} Pace;

typedef struct {
    const DeadSelection *selection;
    Pace *pace; /* NULL for a discard */
} Request;

typedef struct {
    Site *site;
    Pace *pace;
    int64_t route_id;
    const GArray *letters;
    int64_t in_batch;
    int64_t discarded;
    ReplayCounts counts;
    int64_t last_due_us;
} Run;

/* When that many more letters are due, on the monotonic clock. */
static int64_t pace_take(Pace *pace, int64_t letters)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pace->lock);
    int64_t due_us = MAX(pace->next_us, g_get_monotonic_time());
    pace->next_us = due_us + letters * SECOND / pace->rate;
    return due_us;
}

static bool wait_until(Run *run, int64_t time_us, GError **error)
{
    for (int64_t left_us = 0; (left_us = time_us - g_get_monotonic_time()) > 0;) {
        g_usleep((gulong)MIN(left_us, NAP_US));
        run->site->rested_at_us = g_get_monotonic_time();
        if (!site_report(run->site, "replayed", run->counts.replayed, error))
            return false;
    }
    return true;
}

static bool replay_batch(Run *run, GError **error)
{
    Site *site = run->site;
    ReplayCounts expected = run->counts;
    replay_preview(site->catalog, run->route_id, run->letters, &expected);
    if (site->task->dry_run || expected.replayed == run->counts.replayed) {
        run->counts = expected;
        return site_report(site, "checked", expected.replayed + expected.unrouted, error);
    }
    run->last_due_us = pace_take(run->pace, expected.replayed - run->counts.replayed);
    return wait_until(run, run->last_due_us - LEAD_US, error) &&
           replay_letters(site->db, run->route_id, run->letters, MAX(run->last_due_us - g_get_monotonic_time(), 0),
                          &run->counts, error) &&
           site_rest(site, "replayed", run->counts.replayed, error);
}

static bool discard_locked(Db *db, void *data, GError **error)
{
    Run *run = data;
    g_autoptr(GArray) seqs = dead_seqs(run->letters);
    return shards_lock(db, run->route_id, NULL, error) &&
           (run->in_batch = removal_discard_dead(db, run->route_id, seqs, run->site->now_us, error)) >= 0;
}

static bool discard_batch(Run *run, GError **error)
{
    bool dry_run = run->site->task->dry_run;
    run->in_batch = run->letters->len;
    if (!dry_run && !db_transact(run->site->db, discard_locked, run, error))
        return false;
    run->discarded += run->in_batch;
    return site_rest(run->site, dry_run ? "checked" : "discarded", run->discarded, error);
}

static bool change_route(Run *run, const DeadFilter *filter, GError **error)
{
    size_t max_rows = REMOVAL_MAX_ROWS;
    if (run->pace != NULL)
        max_rows = (size_t)CLAMP(run->pace->rate / BATCHES_PER_SECOND, 1, REMOVAL_MAX_ROWS);
    g_auto(DeadWalk) walk = {filter, run->route_id};
    while (dead_walk_next(&walk, run->site->db, max_rows, error)) {
        run->letters = walk.letters;
        if (walk.letters->len == 0)
            return true;
        if (!(run->pace != NULL ? replay_batch(run, error) : discard_batch(run, error)))
            break;
    }
    return false;
}

static bool change_letters(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    g_auto(DeadScope) scope = dead_scope(site, request->selection);
    Run run = {site, request->pace};
    bool done = true;
    for (guint r = 0; done && r < scope.route_ids->len; r++) {
        run.route_id = numbers_at(scope.route_ids, r);
        done = change_route(&run, &scope.filter, error);
    }
    if (run.pace == NULL) {
        result_set_int(site->entry, "discarded", run.discarded);
    } else {
        result_set_int(site->entry, "replayed", run.counts.replayed);
        result_set_int(site->entry, "unrouted", run.counts.unrouted);
    }
    /* So that `run --drain` finds all of them due. Being stopped here leaves nothing undone. */
    if (done)
        wait_until(&run, run.last_due_us, NULL);
    return done;
}

static Result *change(const Task *task, const DeadSelection *selection, Pace *pace, GError **error)
{
    bool filtered = (selection->ids != NULL && selection->ids->len > 0) || selection->route != NULL ||
                    selection->topic != NULL || selection->key != NULL || selection->error != NULL ||
                    selection->cause != NULL || selection->since_us != 0 || selection->until_us != NEVER ||
                    selection->no_route;
    if (!filtered && !selection->all) {
        outbox_fail(error, OUTBOX_ERROR_USAGE,
                    "no dead letters were named\nhint: give ids, a filter such as --route NAME, or --all");
        return NULL;
    }
    if (!dead_selection_check(task, selection, error))
        return NULL;
    return task_run(task, change_letters, &(Request){selection, pace}, NULL, error);
}

Result *dead_replay(const Task *task, const DeadSelection *selection, int64_t rate, GError **error)
{
    Pace pace = {.rate = rate};
    g_mutex_init(&pace.lock);
    Result *result = change(task, selection, &pace, error);
    g_mutex_clear(&pace.lock);
    return result;
}

Result *dead_discard(const Task *task, const DeadSelection *selection, GError **error)
{
    return change(task, selection, NULL, error);
}
