/* `status` and `route`. */
#include "api/operate.h"
#include "ops/route.h"
#include "ops/status.h"

/* To tell of a database that is down is this call's job, so that does not fail it. */
static void report_status(ApiCall *call)
{
    g_autoptr(GError) error = NULL;
    Result *result = status_report(api_config(call), &error);
    api_answer_or_fail(call, result, error);
}

static Result *pause_route(ApiCall *call, const Task *task, GError **error)
{
    return route_pause(task, api_text(call, "name"), true, error);
}

static Result *resume_route(ApiCall *call, const Task *task, GError **error)
{
    return route_pause(task, api_text(call, "name"), false, error);
}

static Result *rewind_route(ApiCall *call, const Task *task, GError **error)
{
    return route_rewind(task, api_text(call, "name"), api_text(call, "to"), error);
}

static Result *apply_route(ApiCall *call, const Task *task, GError **error)
{
    return route_apply(task, api_text(call, "name"), error);
}

static Result *drop_route(ApiCall *call, const Task *task, GError **error)
{
    return route_drop(task, api_text(call, "name"), error);
}

// clang-format off
#define NAME_FIELD {"name", API_TEXT, "The route."}
// clang-format on

static const ApiField FIELDS[] = {NAME_FIELD, DATABASE_FIELD, DRY_RUN_FIELD, {0}};
static const ApiField REWIND_FIELDS[] = {
    NAME_FIELD,
    {"to", API_TEXT, "A time, a message id or `earliest`.", .required = true},
    DATABASE_FIELD,
    DRY_RUN_FIELD,
    {0},
};

static const char STATUS_SHAPE[] =
    "{'databases': [{'name': 'string', 'error': 'string?', 'intake': 'integer?', 'unrouted': 'integer?',"
    "                'intake_oldest_age_seconds': 'number?', 'estimated': ['string'],"
    "                'instances': [{'name': 'string', 'uptime_seconds': 'number', 'leaving': 'boolean',"
    "                               'leases': ['string']}]}],"
    " 'routes': [{'database': 'string', 'route': 'string', 'state': 'running|throttled|paused|unserved|unregistered',"
    "             'backlog': 'integer?', 'oldest_age_seconds': 'number?', 'retrying': 'integer?', 'dead': 'integer?',"
    "             'throttled_by': 'string?', 'holders': ['string'], 'estimated': ['string']}]}";

#define ROUTES_WITH(members) ", 'routes': [{'database': 'string', 'route': 'string', " members "}]"
#define PAUSE_SHAPE TASK_SHAPE("", ROUTES_WITH("'paused': 'boolean', 'changed': 'boolean'"))
#define APPLIED                                                                                           \
    "'topics': ['string'], 'former_topics': ['string'], 'shards': 'integer', 'former_shards': 'integer'," \
    " 'changed': 'boolean'"
#define DROPPED "'abandoned': 'integer', 'dead': 'integer', 'estimated': ['string']"

const ApiEndpoint ROUTE_ENDPOINTS[] = {
    {"GET", "/v1/status", "getStatus", "What waits in each database and on each route, and who delivers it.",
     report_status, API_LANE_READ, .answer = STATUS_SHAPE},
    {"GET", "/v1/routes", "listRoutes", "The same as /v1/status.", report_status, API_LANE_READ,
     .answer = STATUS_SHAPE},
    {"POST", "/v1/routes/{name}/pause", "pauseRoute", "Stop a route's deliveries, on every instance.",
     .act = pause_route, .lane = API_LANE_CHANGE, .fields = FIELDS, .answer = PAUSE_SHAPE},
    {"POST", "/v1/routes/{name}/resume", "resumeRoute", "Let a paused route deliver again.", .act = resume_route,
     .lane = API_LANE_CHANGE, .fields = FIELDS, .answer = PAUSE_SHAPE},
    {"POST", "/v1/routes/{name}/rewind", "rewindRoute", "Deliver a route's messages again, from an earlier point.",
     .act = rewind_route, .lane = API_LANE_LONG, .fields = REWIND_FIELDS,
     .answer = TASK_SHAPE("", ROUTES_WITH("'entries': 'integer'"))},
    {"POST", "/v1/routes/{name}/apply", "applyRoute", "Narrow or reshard a route, as this instance's config says.",
     .act = apply_route, .lane = API_LANE_CHANGE, .fields = FIELDS, .answer = TASK_SHAPE("", ROUTES_WITH(APPLIED))},
    {"POST", "/v1/routes/{name}/drop", "dropRoute", "Remove a route, and abandon what it has not delivered.",
     .act = drop_route, .lane = API_LANE_LONG, .fields = FIELDS,
     .answer = TASK_SHAPE("", ", 'in_config': 'boolean'" ROUTES_WITH(DROPPED))},
    {0},
};
