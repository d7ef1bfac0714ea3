#include "relay/keeper.h"

#include "relay/archiver.h"
#include "relay/beat.h"
#include "relay/head.h"
#include "relay/shard.h"

#define RENEW_US SECOND
#define WATCH_US (250 * MILLISECOND) /* with other instances about, or after a failure */
#define LEASE_MARGIN_US (200 * MILLISECOND)

struct Keeper {
    Job job;
    Beat beat;
    bool parting; /* the job removes this instance */

    Source *source;
    int64_t instance_id;
    Timer timer;
    Timer give_up;
    GArray *releases; /* Lease; the job has a copy of the first ones */
    bool running;
    bool joined;
    bool hurry;
    int64_t renew_at_us;
    int64_t last_sending_us;
};

static bool run(Job *job, Db *db, GError **error)
{
    Keeper *keeper = (Keeper *)job;
    return keeper->parting ? instance_remove(db, keeper->beat.self.id, error) : beat_run(&keeper->beat, db, error);
}

static void beat_soon(Keeper *keeper)
{
    keeper->hurry = true;
    timer_set_in(&keeper->timer, 0);
}

void keeper_release(Keeper *keeper, const Lease *lease)
{
    g_array_append_val(keeper->releases, *lease);
    beat_soon(keeper);
}

static bool is_being_released(const Keeper *keeper, const Lease *lease)
{
    for (guint i = 0; i < keeper->releases->len; i++) {
        if (lease_equal(&g_array_index(keeper->releases, Lease, i), lease))
            return true;
    }
    return false;
}

static void set_duties(Source *source, const Lease *sequencer, const Lease *archiver)
{
    if (!lease_equal(&source->sequencer_lease, sequencer))
        head_refresh(source->head);
    if (!lease_equal(&source->archiver_lease, archiver))
        archiver_wake(source->archiver);
    source->sequencer_lease = *sequencer;
    source->archiver_lease = *archiver;
}

static bool is_held(const GArray *ours, const Lease *lease)
{
    for (guint i = 0; i < ours->len; i++) {
        if (lease_equal(&g_array_index(ours, HeldLease, i).row.lease, lease))
            return true;
    }
    return false;
}

static Shard *find_shard(const Source *source, const Lease *lease)
{
    for (guint i = 0; i < source->shards->len; i++) {
        Shard *shard = source->shards->pdata[i];
        if (lease_equal(&shard->lease, lease))
            return shard;
    }
    return NULL;
}

/* Makes what runs here match the leases that the database says are ours. */
static void reconcile(Keeper *keeper, const GArray *ours)
{
    Source *source = keeper->source;
    for (guint i = source->shards->len; i-- > 0;) {
        Shard *shard = source->shards->pdata[i];
        if (!is_held(ours, &shard->lease))
            shard_drop(shard);
    }
    Lease sequencer = {0};
    Lease archiver = {0};
    for (guint i = 0; i < ours->len; i++) {
        const HeldLease *held = &g_array_index(ours, HeldLease, i);
        const Lease *lease = &held->row.lease;
        Shard *shard = find_shard(source, lease);
        Route *route = g_hash_table_lookup(source->routes, GSIZE_TO_POINTER(lease->route_id));
        bool wanted = held->wanted && !source->leaving && (lease->route_id < 0 || route != NULL);
        if (shard != NULL) {
            if (!wanted || route != shard->route)
                shard_leave(shard);
            shard_observe(shard, &held->row, keeper->job.submitted_at_us);
        } else if (is_being_released(keeper, lease)) {
            continue;
        } else if (!wanted) {
            keeper_release(keeper, lease);
        } else if (lease->route_id < 0) {
            *(lease->route_id == LEASE_SEQUENCER ? &sequencer : &archiver) = *lease;
        } else {
            /* With nothing to deliver, the head was being polled only now and then. */
            if (source->shards->len == 0)
                head_refresh(source->head);
            shard_start(source, route, lease);
        }
    }
    set_duties(source, &sequencer, &archiver);
}

static void beaten(Keeper *keeper)
{
    Source *source = keeper->source;
    const Beat *beat = &keeper->beat;
    int64_t now_us = context_now(source->context);
    source_answered(source);
    g_array_remove_range(keeper->releases, 0, beat->releases->len);
    if (beat->database_now_us != 0)
        source->clock_offset_us = beat->database_now_us - now_us;
    if (beat->renew) {
        if (source->leases_end_us <= now_us)
            source_wake_shards(source);
        source->leases_end_us = keeper->job.submitted_at_us + LEASE_US - LEASE_MARGIN_US;
    }
    if (beat->catalog_version != source->catalog->version)
        head_refresh(source->head);
    reconcile(keeper, beat->ours);

    timer_set(&keeper->timer, keeper->hurry || beat->more_to_take ? now_us : keeper->renew_at_us);
    if (beat->instances > 1)
        timer_set_in(&keeper->timer, WATCH_US);
}

static void set_left(Source *source)
{
    source->left = true;
    while (source->shards->len > 0)
        shard_drop(source->shards->pdata[0]);
    timer_set_in(&source->context->review, 0);
}

static void done(Job *job, const GError *error)
{
    Keeper *keeper = (Keeper *)job;
    keeper->running = false;
    if (keeper->parting || keeper->source->left) {
        set_left(keeper->source);
    } else if (error != NULL) {
        source_complain(keeper->source, "renewing leases", error);
        keeper->renew_at_us = 0;
        timer_set_in(&keeper->timer, WATCH_US);
    } else {
        beaten(keeper);
    }
    beat_clear(&keeper->beat);
}

static char *route_names(const Source *source)
{
    GString *names = g_string_new(NULL);
    const GPtrArray *routes = source->context->config->routes;
    for (guint i = 0; i < routes->len; i++) {
        const RouteConfig *route = routes->pdata[i];
        if (g_strv_contains((const char *const *)route->from, source->name))
            g_string_append_printf(names, "%s%s", names->len > 0 ? "\n" : "", route->name);
    }
    return g_string_free(names, false);
}

static void start_beat(void *data)
{
    Keeper *keeper = data;
    Source *source = keeper->source;
    if (keeper->running || source->left)
        return;
    int64_t now_us = context_now(source->context);
    keeper->parting = source->leaving && source->shards->len == 0;
    keeper->beat = (Beat){
        .self = {keeper->instance_id, source->context->name, route_names(source), source->leaving},
        .catalog = catalog_ref(source->catalog),
        .installation = source->installation,
        .renew = now_us >= keeper->renew_at_us,
        .releases = g_array_copy(keeper->releases),
    };
    if (keeper->beat.renew)
        keeper->renew_at_us = now_us + RENEW_US;
    keeper->hurry = false;
    keeper->running = keeper->joined = true;
    source_submit(source, LANE_LEASES, &keeper->job);
}

/* Requests end by their own timeout. A database that then takes longer than a lease is not worth waiting for. */
static void check_leaving(void *data)
{
    Keeper *keeper = data;
    Source *source = keeper->source;
    int64_t now_us = context_now(source->context);
    for (guint i = 0; i < source->shards->len; i++) {
        const Shard *shard = source->shards->pdata[i];
        if (shard->in_flight > 0 || !route_can_spare_shard(shard->route))
            keeper->last_sending_us = now_us;
    }
    if (now_us - keeper->last_sending_us < LEASE_US) {
        timer_set_in(&keeper->give_up, WATCH_US);
    } else if (!source->left) {
        g_warning("database %s: no answer while stopping; the last deliveries may be repeated", source->name);
        set_left(source);
    }
}

void keeper_leave(Keeper *keeper)
{
    Source *source = keeper->source;
    if (!keeper->joined) {
        set_left(source);
        return;
    }
    for (guint i = 0; i < source->shards->len; i++)
        shard_leave(source->shards->pdata[i]);
    keeper->last_sending_us = context_now(source->context);
    timer_set_in(&keeper->give_up, WATCH_US);
    keeper_review(keeper);
}

void keeper_review(Keeper *keeper)
{
    keeper->renew_at_us = 0;
    beat_soon(keeper);
}

Keeper *keeper_new(Source *source)
{
    const RelayHost *host = &source->context->host;
    Keeper *keeper = g_new0(Keeper, 1);
    keeper->job = (Job){run, done};
    keeper->source = source;
    /* 52 bits, which any JSON reader keeps exactly. */
    keeper->instance_id = (int64_t)(host->random(host->data) >> 12) << 32;
    keeper->instance_id += 1 + (int64_t)host->random(host->data);
    keeper->timer = context_timer(source->context, start_beat, keeper);
    keeper->give_up = context_timer(source->context, check_leaving, keeper);
    keeper->releases = g_array_new(false, false, sizeof(Lease));
    return keeper;
}

void keeper_free(Keeper *keeper)
{
    timer_cancel(&keeper->timer);
    timer_cancel(&keeper->give_up);
    g_array_unref(keeper->releases);
    g_free(keeper);
}
