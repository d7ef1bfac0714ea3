/* The figures that are polled. They come from the samplers, so a database that hangs holds no call for long. */
#include <string.h>

#include "api/call.h"
#include "metrics/metric.h"

#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"
#define SCRAPE_WAIT_US (20 * MILLISECOND)
#define ACTIVITY_WAIT_US (750 * MILLISECOND)

static Snapshot *take_snapshot(ApiCall *call, int64_t wait_us, bool regular)
{
    Snapshot *snapshot = monitor_snapshot(api_services(call), wait_us, regular);
    if (snapshot == NULL)
        api_refuse(call, 503, "the server is stopping");
    return snapshot;
}

static void report_metrics(ApiCall *call)
{
    g_autoptr(Snapshot) snapshot = take_snapshot(call, SCRAPE_WAIT_US, true);
    if (snapshot == NULL)
        return;
    char *text = metrics_text(snapshot);
    api_answer_bytes(call, 200, PROMETHEUS_TEXT, g_bytes_new_take(text, strlen(text)), NULL);
}

static void report_activity(ApiCall *call)
{
    g_autoptr(Snapshot) snapshot = take_snapshot(call, ACTIVITY_WAIT_US, false);
    if (snapshot == NULL)
        return;
    g_autoptr(Result) activity = snapshot_activity(snapshot);
    api_answer(call, 200, activity);
}

const ApiEndpoint METRICS_ENDPOINTS[] = {
    {"GET", "/metrics", "getMetrics", "Metrics for Prometheus.", report_metrics, API_LANE_METRICS,
     .media_type = PROMETHEUS_TEXT, .needs_no_token = true},
    {"GET", "/v1/activity", "getActivity",
     "The status for polling: shared among callers, up to 20 s old, and with each route's messages a second.",
     report_activity, API_LANE_READ,
     .answer = "{'databases': [{'name': 'string', 'error': 'string?', 'sample_age_seconds': 'number?'}],"
               " 'routes': [{'database': 'string', 'route': 'string', 'state': 'string', 'rate': 'number?'}]}"},
    {0},
};
