#include "txn/callee.h"

#include <string.h>

#include "core/json_syntax.h"
#include "http/headers.h"
#include "sink/http/signature.h"

#define ANSWER_BYTES (16 * KIB)

struct Callee {
    HttpTarget *target;
    Signer *signer;
};

typedef struct {
    HttpRequest request;
    GString *headers;
    char *json;
    Bytes body;
    CalleeDone done;
    void *data;
} Call;

Callee *callee_new(const HttpEndpoint *endpoint, const GPtrArray *secrets, GError **error)
{
    HttpTarget *target = http_target_new(endpoint, error);
    if (target == NULL)
        return NULL;
    Callee *callee = g_new(Callee, 1);
    *callee = (Callee){target, signer_new(secrets)};
    return callee;
}

void callee_free(Callee *callee)
{
    http_target_unref(callee->target);
    signer_free(callee->signer);
    g_free(callee);
}

void callee_answer_clear(CalleeAnswer *answer)
{
    g_clear_pointer(&answer->json, json_object_put);
    g_clear_pointer(&answer->description, g_free);
}

const char *callee_answer_text(const CalleeAnswer *answer, const char *name)
{
    json_object *member = json_object_object_get(answer->json, name);
    if (!json_object_is_type(member, json_type_string))
        return NULL;
    const char *text = json_object_get_string(member);
    return strlen(text) == (size_t)json_object_get_string_len(member) ? text : NULL;
}

static Call *call_new(const Callee *callee, const char *id, const char *json)
{
    Call *call = g_new(Call, 1);
    *call = (Call){.headers = g_string_new(NULL), .json = g_strdup(json)};
    call->body = text_bytes(call->json);
    if (!http_target_owns_header(callee->target, "content-type"))
        http_add_header(call->headers, "content-type", "application/json");
    signer_add_headers(callee->signer, call->headers, id, g_get_real_time(), &call->body, 1);
    call->request =
        (HttpRequest){callee->target, {call->headers->str, call->headers->len}, &call->body, 1, ANSWER_BYTES};
    return call;
}

static json_object *parse_object(const GString *body)
{
    Bytes text = json_trim((Bytes){body->str, body->len});
    json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *json = json_tokener_parse_ex(tokener, text.data, (int)text.length);
    bool whole = json_tokener_get_parse_end(tokener) == text.length;
    json_tokener_free(tokener);
    if (whole && json_object_is_type(json, json_type_object))
        return json;
    json_object_put(json);
    return NULL;
}

/* Frees the call, and clears what came. */
static CalleeAnswer call_end(Call *call, HttpAnswer *came)
{
    bool whole = came->end == HTTP_ANSWERED && came->body != NULL && !came->body_truncated;
    CalleeAnswer answer = {came->end, came->status, http_answer_is_success(came),
                           whole ? parse_object(came->body) : NULL, http_answer_describe(came, call->request.target)};
    http_answer_clear(came);
    g_string_free(call->headers, true);
    g_free(call->json);
    g_free(call);
    return answer;
}

CalleeAnswer callee_call(const Callee *callee, HttpCaller *caller, const char *id, const char *json)
{
    Call *call = call_new(callee, id, json);
    HttpAnswer came = http_call(caller, &call->request);
    return call_end(call, &came);
}

static void pass_on(HttpAnswer *came, void *data)
{
    Call call = *(Call *)data;
    g_auto(CalleeAnswer) answer = call_end(data, came);
    call.done(&answer, call.data);
}

void callee_start(const Callee *callee, HttpLoop *loop, const char *id, const char *json, CalleeDone done, void *data)
{
    Call *call = call_new(callee, id, json);
    call->done = done;
    call->data = data;
    http_loop_start(loop, &call->request, pass_on, call);
}
