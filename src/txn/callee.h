/* A service that outboxd asks questions of: a POST of JSON with Standard Webhooks headers, answered with JSON. */
#pragma once

#include <json.h>

#include "http/call.h"

/* It never changes once made, so any thread may use it. */
typedef struct Callee Callee;

/* No network I/O. secrets: GBytes. Errors are OUTBOX_ERROR_USAGE. */
Callee *callee_new(const HttpEndpoint *endpoint, const GPtrArray *secrets, GError **error);
void callee_free(Callee *callee);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Callee, callee_free)

typedef struct {
    HttpEnd end;
    int status;
    bool success;      /* a complete 2xx */
    json_object *json; /* NULL unless the whole body came, is a JSON object and has at most 16 KiB */
    char *description; /* "HTTP 503: what it said", or why no answer came; it holds no secret */
} CalleeAnswer;

void callee_answer_clear(CalleeAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CalleeAnswer, callee_answer_clear)

/* A member of the answer that is a string with no NUL in it, or NULL. */
const char *callee_answer_text(const CalleeAnswer *answer, const char *name);

/* Returns within the endpoint's timeout. `id` becomes the webhook-id header, so it must be fit for one. */
CalleeAnswer callee_call(const Callee *callee, HttpCaller *caller, const char *id, const char *json);

/* The answer is only lent, and the loop must not be called. */
typedef void (*CalleeDone)(const CalleeAnswer *answer, void *data);

/* The same for many calls at once. It copies the texts; `done` is called once, from a turn of the loop. */
void callee_start(const Callee *callee, HttpLoop *loop, const char *id, const char *json, CalleeDone done, void *data);
