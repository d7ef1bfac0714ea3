#include "api/operate.h"

static bool may_go_on(void *call, G_GNUC_UNUSED const char *database, G_GNUC_UNUSED const char *done,
                      G_GNUC_UNUSED int64_t count)
{
    return !api_should_stop(call);
}

Task api_task(ApiCall *call)
{
    return (Task){api_config(call), api_text(call, "database"), api_flag(call, "dry_run"), may_go_on, call};
}

void api_operate(ApiCall *call)
{
    Task task = api_task(call);
    g_autoptr(GError) error = NULL;
    Result *result = api_endpoint(call)->act(call, &task, &error);
    api_conclude(call, result, error);
}
