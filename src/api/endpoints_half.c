/* /v1/half. Reserving and deciding go to the half-message service without leaving the server's thread. */
#include <string.h>

#include "api/operate.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "ops/half.h"
#include "ops/send.h"
#include "txn/half_check.h"
#include "txn/half_service.h"

#define OFF "half messages are off\nhint: add \"half\" to the config"

typedef struct {
    HalfCall half;
    ApiCall *call;
    MessageRow message;
    GPtrArray *kept; /* what a reserve points to, beside the call's body */
} Request;

static void answer(ApiCall *call, const HalfChange *change)
{
    g_autoptr(GError) refusal = NULL;
    bool created = change->event.action == HALF_RESERVE && change->answer == HALF_CHANGED;
    if (half_change_succeeded(change, &refusal))
        api_answer_printf(call, created ? 201 : 200, "{\"id\":\"%s\",\"state\":\"%s\"}", change->id,
                          half_state_name(change->after.state));
    else
        api_refuse(call, change->answer == HALF_UNKNOWN_ID ? 404 : 409, "%s", refusal->message);
}

static void finish(HalfCall *half, const GError *error)
{
    g_autofree Request *request = (Request *)half;
    g_clear_pointer(&request->kept, g_ptr_array_unref);
    if (error == NULL)
        answer(request->call, &half->change);
    else if (g_error_matches(error, DB_ERROR, DB_ERROR_UNAVAILABLE))
        api_refuse(request->call, 503, "%s\nhint: the call may or may not have taken effect; repeat it",
                   error->message);
    else
        api_fail(request->call, error);
}

/* NULL once it has refused the call. */
static Request *request_new(ApiCall *call, HalfAction action)
{
    g_autoptr(GError) error = NULL;
    const char *id = api_text(call, "id");
    if (api_config(call)->half == NULL) {
        api_refuse(call, 400, OFF);
        return NULL;
    }
    if (!half_check_id(id, &error)) {
        api_fail(call, error);
        return NULL;
    }
    Request *request = g_new(Request, 1);
    *request = (Request){{.change = {id, {action, HALF_BY_CALLER}}, .done = finish}, call};
    return request;
}

enum {
    CHECK,
    DATABASE,
    NAMES,
};
static const char *const NAME_MEMBERS[NAMES + 1] = {"check", "database"};

static const char *string_of(Bytes json, GPtrArray *kept)
{
    if (json.data[0] != '"')
        return NULL;
    GString *string = json_decode_string(json);
    bool whole = strlen(string->str) == string->len;
    char *text = g_string_free(string, false);
    g_ptr_array_add(kept, text);
    return whole ? text : NULL;
}

static bool read_names(Bytes body, const char *names[NAMES], GPtrArray *kept, GError **error)
{
    for (JsonMember member = {0}; json_next_member(body, &member);) {
        const char *name = string_of(member.name, kept);
        for (size_t i = 0; i < NAMES; i++) {
            if (g_strcmp0(name, NAME_MEMBERS[i]) != 0 || member.value.data[0] == 'n')
                continue;
            if (names[i] != NULL)
                return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" is given twice", name);
            if ((names[i] = string_of(member.value, kept)) == NULL)
                return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" must be a name, as a string", name);
        }
    }
    return names[CHECK] != NULL ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "\"check\" is missing\nhint: name one of half.checks in the config");
}

static void reserve(ApiCall *call)
{
    Request *request = request_new(call, HALF_RESERVE);
    if (request == NULL)
        return;
    request->kept = g_ptr_array_new_with_free_func(g_free);
    const char *names[NAMES] = {NULL};
    g_autoptr(GError) error = NULL;
    if (send_read_object(api_body(call), NAME_MEMBERS, request->kept, &request->message, &error) &&
        read_names(api_body(call), names, request->kept, &error) &&
        half_make_reserve(&request->half.change, api_config(call)->half, &request->message, names[CHECK],
                          names[DATABASE], &error))
        half_submit(api_services(call), &request->half);
    else
        finish(&request->half, error);
}

static void decide(ApiCall *call, HalfAction action)
{
    Request *request = request_new(call, action);
    if (request != NULL)
        half_submit(api_services(call), &request->half);
}

static void confirm(ApiCall *call)
{
    decide(call, HALF_CONFIRM);
}

static void cancel(ApiCall *call)
{
    decide(call, HALF_CANCEL);
}

static void show(ApiCall *call)
{
    if (api_config(call)->half == NULL && api_config(call)->databases->len > 1) {
        api_refuse(call, 404, OFF);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Result) result = half_show(&(Task){api_config(call)}, api_text(call, "id"), &error);
    if (result == NULL || !databases_succeeded(result, NULL)) {
        api_conclude(call, g_steal_pointer(&result), error);
        return;
    }
    Result *found = json_object_array_get_idx(json_object_object_get(result, "half"), 0);
    if (found != NULL)
        api_answer(call, 200, found);
    else
        answer(call, &(HalfChange){api_text(call, "id"), .answer = HALF_UNKNOWN_ID});
}

static Result *list(ApiCall *call, const Task *task, GError **error)
{
    return half_list(task, api_number(call, "limit", HALF_LIST_DEFAULT_LIMIT), api_text(call, "after"), error);
}

static Result *recheck(ApiCall *call, const Task *task, GError **error)
{
    return half_recheck(task, api_text(call, "check"), error);
}

static const ApiField ID_FIELDS[] = {{"id", API_TEXT, "The caller's own; " HALF_ID_RULE ".", true}, {0}};

static const ApiField LIST_FIELDS[] = {
    DATABASE_FIELD,
    {"limit", API_COUNT, "At most this many from each database.", .max = HALF_LIST_MAX_LIMIT},
    {"after", API_TEXT, "The next page: a database's `next` from the last one."},
    {0},
};

static const ApiField RECHECK_FIELDS[] = {
    {"check", API_TEXT, "Only those of this check."},
    DATABASE_FIELD,
    {0},
};

#define ID_AND_STATE "'id': 'string', 'state': 'reserved|unanswered|confirmed|cancelled'"
#define ENTRY                                                                                                     \
    "{'database': 'string', " ID_AND_STATE ", 'topic': 'string?', 'msg_key': 'string?', 'deliver_at': 'string?'," \
    " 'reserved_at': 'string?', 'age_seconds': 'number?', 'check': 'string?', 'check_database': 'string?',"       \
    " 'checks': 'integer', 'next_check_at': 'string?', 'last_error': 'string?', 'decided_at': 'string?',"         \
    " 'decided_by': 'string?'}"

const ApiEndpoint HALF_ENDPOINTS[] = {
    {"PUT", "/v1/half/{id}", "reserveHalf", "Reserve a message, to be delivered only once it is confirmed.", reserve,
     .fields = ID_FIELDS, .body = "{" API_MESSAGE_MEMBERS ", 'check': 'string', 'database?': 'string?'}",
     .answer = "{" ID_AND_STATE "}", .statuses = {201, 200}},
    {"POST", "/v1/half/{id}/confirm", "confirmHalf", "Release a half message. 409 if it was cancelled.", confirm,
     .fields = ID_FIELDS, .answer = "{" ID_AND_STATE "}"},
    {"POST", "/v1/half/{id}/cancel", "cancelHalf",
     "Drop a half message, even before it is reserved. 409 if it was confirmed.", cancel, .fields = ID_FIELDS,
     .answer = "{" ID_AND_STATE "}"},
    {"GET", "/v1/half/{id}", "showHalf", "Show a half message, without its content.", show, .lane = API_LANE_READ,
     .fields = ID_FIELDS, .answer = ENTRY},
    {"GET", "/v1/half", "listHalf", "List the half messages that are undecided.", .act = list, .lane = API_LANE_READ,
     .fields = LIST_FIELDS, .answer = TASK_SHAPE(", 'next': 'string?'", ", 'half': [" ENTRY "]")},
    {"POST", "/v1/half/recheck", "recheckHalf", "Give unanswered half messages all their checks again.", .act = recheck,
     .lane = API_LANE_LONG, .fields = RECHECK_FIELDS, .answer = TASK_SHAPE(", 'rechecked': 'integer'", "")},
    {0},
};
