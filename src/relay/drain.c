#include "relay/drain.h"

#include "core/error.h"
#include "relay/shard.h"
#include "store/columns.h"

#define CHECK_US (50 * MILLISECOND)
/* At one attempt every few seconds, a backlog would take for ever. */
#define UNAVAILABLE_PATIENCE_US (10 * SECOND)

struct Drain {
    Context *context;
    const GPtrArray *sources;
    Timer timer;
    size_t checks_out;
    bool found_work;
    bool done;
};

typedef struct {
    Job job;
    Drain *drain;
    GArray *route_ids;
    int due;
} Check;

static bool run(Job *job, Db *db, GError **error)
{
    Check *check = (Check *)job;
    check->due = due_anywhere(db, check->route_ids, error);
    return check->due >= 0;
}

static void done(Job *job, const GError *error)
{
    g_autofree Check *check = (Check *)job;
    Drain *drain = check->drain;
    g_array_unref(check->route_ids);
    if (error != NULL)
        source_complain(job->source, "looking for work", error);
    drain->found_work |= error != NULL || check->due > 0;
    if (--drain->checks_out > 0)
        return;
    drain->done = !drain->found_work;
    timer_set_in(drain->done ? &drain->context->review : &drain->timer, drain->done ? 0 : CHECK_US);
}

static void submit_check(Drain *drain, Source *source)
{
    Check *check = g_new(Check, 1);
    *check = (Check){{run, done}, drain, numbers_new()};
    for (guint i = 0; i < source->catalog->routes->len; i++) {
        const StoredRoute *route = source->catalog->routes->pdata[i];
        if (!route->paused && g_hash_table_contains(source->routes, GSIZE_TO_POINTER(route->id)))
            numbers_add(check->route_ids, route->id);
    }
    drain->checks_out++;
    source_submit(source, LANE_SHARDS, &check->job);
}

static bool is_hopeless(const Shard *shard)
{
    const Throttle *throttle = &shard->route->throttle;
    return throttle_is_on(throttle) && throttle->unavailable &&
           context_now(shard->source->context) - throttle->since_us > UNAVAILABLE_PATIENCE_US;
}

static void check_sources(void *data)
{
    Drain *drain = data;
    bool busy = false;
    const Route *hopeless = NULL;
    for (guint i = 0; i < drain->sources->len; i++) {
        const Source *source = drain->sources->pdata[i];
        busy |= source->catalog == NULL || source->routes_changed || source->leaving;
        for (guint j = 0; j < source->shards->len; j++) {
            const Shard *shard = source->shards->pdata[j];
            if (is_hopeless(shard))
                hopeless = shard->route;
            else
                busy |= shard->in_flight > 0 || (shard_is_active(shard) && shard->cursor.seq < source->head_seq);
        }
    }
    if (busy) {
        timer_set_in(&drain->timer, CHECK_US);
    } else if (hopeless != NULL && drain->found_work && drain->context->fatal == NULL) {
        outbox_fail(&drain->context->fatal, OUTBOX_ERROR_FAILED,
                    "route %s was not drained, because its destination is unavailable: %s\n"
                    "hint: nothing is lost; run again when it is back",
                    hopeless->name, hopeless->throttled_by);
        timer_set_in(&drain->context->review, 0);
    } else {
        drain->found_work = false;
        for (guint i = 0; i < drain->sources->len; i++)
            submit_check(drain, drain->sources->pdata[i]);
    }
}

Drain *drain_new(Context *context, const GPtrArray *sources)
{
    Drain *drain = g_new(Drain, 1);
    *drain = (Drain){context, sources, context_timer(context, check_sources, drain)};
    timer_set_in(&drain->timer, CHECK_US);
    return drain;
}

void drain_free(Drain *drain)
{
    timer_cancel(&drain->timer);
    g_free(drain);
}

bool drain_is_done(const Drain *drain)
{
    return drain->done;
}
