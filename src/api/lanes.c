#include "api/lanes.h"

#include "api/operate.h"
#include "ops/shelf.h"

/* Long work never waits for a thread: there is no telling for how long it would. */
static const struct {
    int threads;
    int waiting;
} SIZES[API_LANES] = {
    [API_LANE_PROBE] = {1, 256}, [API_LANE_READ] = {4, 64},    [API_LANE_CHANGE] = {2, 16},
    [API_LANE_LONG] = {8, 0},    [API_LANE_METRICS] = {1, 64},
};

struct Lanes {
    Shelf *shelf;
    GThreadPool *pools[API_LANES];
    atomic_int calls[API_LANES]; /* running or waiting */
};

static void run_handler(void *task, void *data)
{
    ApiCall *call = task;
    Lanes *lanes = data;
    ApiLane lane = call->endpoint->lane;
    shelf_adopt(lanes->shelf);
    if (call->should_stop)
        api_refuse(call, 503, "the server is stopping, and nothing was done");
    else if (call->endpoint->act != NULL)
        api_operate(call);
    else
        call->endpoint->handle(call);
    shelf_adopt(NULL);
    lanes->calls[lane]--;
}

Lanes *lanes_new(void)
{
    Lanes *lanes = g_new0(Lanes, 1);
    lanes->shelf = shelf_new();
    for (ApiLane lane = API_LANE_NONE + 1; lane < API_LANES; lane++)
        lanes->pools[lane] = g_thread_pool_new(run_handler, lanes, SIZES[lane].threads, true, NULL);
    return lanes;
}

void lanes_submit(Lanes *lanes, ApiCall *call)
{
    ApiLane lane = call->endpoint->lane;
    if (lanes->calls[lane] >= SIZES[lane].threads + SIZES[lane].waiting) {
        api_refuse(call, 429, "too many calls of this kind are under way, and nothing was done");
        return;
    }
    lanes->calls[lane]++;
    g_thread_pool_push(lanes->pools[lane], call, NULL);
}

void lanes_tidy(Lanes *lanes)
{
    shelf_tidy(lanes->shelf);
}

void lanes_free(Lanes *lanes)
{
    shelf_interrupt(lanes->shelf);
    for (ApiLane lane = API_LANE_NONE + 1; lane < API_LANES; lane++)
        g_thread_pool_free(lanes->pools[lane], false, true);
    shelf_free(lanes->shelf);
    g_free(lanes);
}
