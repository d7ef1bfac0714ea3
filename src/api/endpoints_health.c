/* What load balancers and client generators ask for. None of it needs a token, so none of it says much. */
#include <string.h>

#include "api/internal.h"
#include "ops/databases.h"

#define STUCK_US (10 * SECOND)
#define VERDICT_LASTS_US SECOND

static void report_health(ApiCall *call)
{
    if (services_control_busy_us(api_services(call)) < STUCK_US)
        api_answer_printf(call, 200, "{\"status\":\"ok\"}");
    else
        api_refuse(call, 503, "the relay has stopped making progress");
}

static bool reach(Db *db, G_GNUC_UNUSED const DatabaseConfig *database, G_GNUC_UNUSED Result *entry,
                  G_GNUC_UNUSED const void *data, GError **error)
{
    return databases_reach(db, &(int64_t){0}, error);
}

/* The verdict is kept for a moment, or anybody could keep the databases busy. */
static void report_readiness(ApiCall *call)
{
    static _Thread_local int64_t expires_at_us;
    static _Thread_local bool ready;
    if (g_get_monotonic_time() >= expires_at_us) {
        g_autoptr(Result) result = databases_each(api_config(call), NULL, DB_OPEN_EXISTING, reach, NULL, NULL);
        ready = result != NULL && databases_succeeded(result, NULL);
        expires_at_us = g_get_monotonic_time() + VERDICT_LASTS_US;
    }
    if (ready)
        api_answer_printf(call, 200, "{\"status\":\"ok\"}");
    else
        api_refuse(call, 503, "a database does not answer\nhint: /v1/status says which, and why");
}

static void *write_description(G_GNUC_UNUSED void *data)
{
    g_autoptr(Result) document = openapi_document();
    const char *text = json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);
    return g_bytes_new(text, strlen(text));
}

/* All callers share one copy, or those who never read it would each hold their own. */
static void describe_api(ApiCall *call)
{
    static GOnce description = G_ONCE_INIT;
    api_answer_bytes(call, 200, "application/json", g_bytes_ref(g_once(&description, write_description, NULL)), NULL);
}

const ApiEndpoint HEALTH_ENDPOINTS[] = {
    {"GET", "/healthz", "getHealth", "Whether the process makes progress.", report_health,
     .answer = "{'status': 'string'}", .needs_no_token = true},
    {"GET", "/readyz", "getReadiness", "Whether every database answers.", report_readiness, API_LANE_PROBE,
     .answer = "{'status': 'string'}", .needs_no_token = true},
    {"GET", "/openapi.json", "getOpenApi", "This description.", describe_api, .needs_no_token = true},
    {0},
};
