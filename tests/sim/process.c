#include "process.h"

#include "daemon/worker_kinds.h"
#include "destination.h"
#include "worker.h"

/* While nothing moves, a lane has only its polls and heartbeats to run, and its retries after a failure. */
#define IDLE_AFTER_US SECOND
static const int IDLE_JOBS_PER_SECOND[LANE_COUNT] = {
    [LANE_LEASES] = 40, [LANE_SEQUENCER] = 200, [LANE_LOG] = 60, [LANE_SHARDS] = 110, [LANE_ARCHIVER] = 20,
};

struct Pool {
    Process *process;
    Worker *workers[G_N_ELEMENTS(WORKER_KINDS)];
    GQueue waiting[LANE_COUNT];
    int64_t counted_since_us;
    int idle_jobs[LANE_COUNT];
};

struct Sink {
    Config *config;
    const RouteConfig *route;
};

static void run_job(void *job, Db *db)
{
    job_run(job, db);
}

static void start_waiting(Pool *pool)
{
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++) {
        GQueue *waiting = &pool->waiting[WORKER_KINDS[i].lane];
        if (waiting->length > 0 && worker_is_idle(pool->workers[i]))
            worker_start(pool->workers[i], run_job, g_queue_pop_head(waiting));
    }
}

static void job_done(G_GNUC_UNUSED Worker *worker, void *job, void *data)
{
    Pool *pool = data;
    start_waiting(pool);
    relay_job_done(pool->process->relay, job);
    process_wake(pool->process);
}

static void count_job(Pool *pool, Lane lane)
{
    if (world_now() - world.progress_at_us < IDLE_AFTER_US || world_now() - pool->counted_since_us > SECOND) {
        pool->counted_since_us = world_now();
        memset(pool->idle_jobs, 0, sizeof pool->idle_jobs);
    }
    REQUIRE(++pool->idle_jobs[lane] <= IDLE_JOBS_PER_SECOND[lane], "busy loop: %s, in lane %u", pool->process->name,
            lane);
}

static void host_submit(G_GNUC_UNUSED void *data, Pool *pool, Lane lane, Job *job)
{
    count_job(pool, lane);
    g_queue_push_tail(&pool->waiting[lane], job);
    start_waiting(pool);
}

static Pool *host_open_pool(void *data, const DatabaseConfig *config, G_GNUC_UNUSED GError **error)
{
    Pool *pool = g_new0(Pool, 1);
    pool->process = data;
    Database *database = world.databases[index_in_name(config->name)];
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++)
        pool->workers[i] = worker_new(database, pool->process, WORKER_KINDS[i].timeout_us, job_done, pool);
    g_ptr_array_add(pool->process->pools, pool);
    return pool;
}

static void host_close_pool(void *data, Pool *pool)
{
    g_ptr_array_remove(((Process *)data)->pools, pool);
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++)
        worker_free(pool->workers[i]);
    g_free(pool);
}

static void return_jobs(Pool *pool)
{
    Relay *relay = pool->process->relay;
    for (size_t i = 0; i < G_N_ELEMENTS(WORKER_KINDS); i++) {
        Job *job = worker_interrupt(pool->workers[i]);
        if (job != NULL)
            relay_job_done(relay, job);
        while ((job = g_queue_pop_head(&pool->waiting[WORKER_KINDS[i].lane])) != NULL)
            relay_job_done(relay, job);
    }
}

static int64_t host_now(void *data)
{
    return world_now() + ((const Process *)data)->clock_offset_us;
}

static uint32_t host_random(G_GNUC_UNUSED void *data)
{
    return g_rand_int(world.chance);
}

static Sink *host_open_sink(G_GNUC_UNUSED void *data, Config *config, const RouteConfig *route,
                            G_GNUC_UNUSED GError **error)
{
    return g_memdup2(&(Sink){config_ref(config), route}, sizeof(Sink));
}

static void host_close_sink(G_GNUC_UNUSED void *data, Sink *sink)
{
    config_unref(sink->config);
    g_free(sink);
}

static void host_send(void *data, Sink *sink, Delivery *delivery)
{
    destination_send(data, sink->route, delivery);
}

static void serve(void *data)
{
    Process *process = data;
    if (process_defer(process, &process->timer))
        return;
    int64_t next_us = relay_run(process->relay);
    REQUIRE(relay_error(process->relay) == NULL, "liveness: %s gave up: %s", process->name,
            relay_error(process->relay)->message);
    if (relay_has_stopped(process->relay))
        process_kill(process);
    else if (next_us != NEVER)
        timer_set(&process->timer, next_us - process->clock_offset_us + between(0, 100));
}

void process_wake(Process *process)
{
    timer_set_in(&process->timer, between(0, 100));
}

bool process_defer(const Process *process, Timer *timer)
{
    if (world_now() >= process->frozen_until_us)
        return false;
    timer_set(timer, process->frozen_until_us + between(0, 5 * MILLISECOND));
    return true;
}

void process_reload(Process *process, Config *config)
{
    g_autoptr(GError) error = NULL;
    process->config = config;
    REQUIRE(relay_configure(process->relay, config, &error), "bug: %s", error->message);
    process_wake(process);
}

void process_start(int slot, Config *config)
{
    Process *process = world.processes[slot] = g_new(Process, 1);
    *process = (Process){
        .slot = slot,
        .clock_offset_us = between(0, DAY),
        .timer = world_timer(serve, process),
        .pools = g_ptr_array_new(),
    };
    g_snprintf(process->name, sizeof process->name, "p%d.%ld", slot, world_now() / MILLISECOND);
    trace("%s starts", process->name);
    RelayHost host = {
        .data = process,
        .now = host_now,
        .random = host_random,
        .open_pool = host_open_pool,
        .close_pool = host_close_pool,
        .submit = host_submit,
        .open_sink = host_open_sink,
        .close_sink = host_close_sink,
        .send = host_send,
    };
    process->relay = relay_new(&host, process->name, false);
    process_reload(process, config);
}

void process_stop(Process *process)
{
    trace("%s is asked to stop", process->name);
    process->stop_asked_at_us = world_now();
    relay_stop(process->relay);
    process_wake(process);
}

void process_kill(Process *process)
{
    trace("%s ends", process->name);
    destination_abandon(process);
    for (guint i = 0; i < process->pools->len; i++)
        return_jobs(process->pools->pdata[i]);
    relay_free(process->relay);
    timer_cancel(&process->timer);
    g_ptr_array_unref(process->pools);
    world.processes[process->slot] = NULL;
    g_free(process);
}

const char *process_name(const Process *process)
{
    return process != NULL ? process->name : "outside";
}
