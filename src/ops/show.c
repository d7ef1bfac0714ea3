#include "ops/show.h"

#include "core/error.h"
#include "ops/story.h"
#include "store/trace.h"

typedef struct {
    const char *id; /* or the next */
    const char *key;
    size_t limit;
} Request;

static bool show_there(Site *site, const void *data, GError **error)
{
    const Request *request = data;
    g_autoptr(DbRows) progress = trace_progress(site->db, error);
    if (progress == NULL)
        return false;
    if (request->id != NULL) {
        MessageOrigin origin;
        message_id_parse(site->installation, request->id, &origin);
        return story_add(site, progress, origin, site_list(site, "messages"), error);
    }
    g_autoptr(GArray) origins = trace_key(site->db, request->key, request->limit + 1, error);
    if (origins == NULL)
        return false;
    bool more = origins->len > request->limit;
    result_set_bool(site->entry, "more", more);
    for (guint i = more; i < origins->len; i++) {
        if (!story_add(site, progress, g_array_index(origins, MessageOrigin, i), site_list(site, "messages"), error))
            return false;
    }
    return true;
}

static Result *show(const Task *task, const Request *request, GError **error)
{
    g_autoptr(Result) result = task_run(task, show_there, request, "messages", error);
    if (result == NULL || json_object_array_length(json_object_object_get(result, "messages")) > 0)
        return g_steal_pointer(&result);
    if (databases_succeeded(result, error))
        outbox_fail(error, OUTBOX_ERROR_MISSING,
                    "no message has the %s \"%s\"\n"
                    "hint: its transaction may be open or rolled back, or retention may have deleted it",
                    request->id != NULL ? "id" : "key", request->id != NULL ? request->id : request->key);
    return NULL;
}

Result *show_id(const Task *task, const char *id, GError **error)
{
    return task_check_id(id, error) ? show(task, &(Request){id}, error) : NULL;
}

Result *show_key(const Task *task, const char *key, int64_t limit, GError **error)
{
    return task_check_text("key", key, error) ? show(task, &(Request){NULL, key, (size_t)limit}, error) : NULL;
}
