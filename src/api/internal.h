/* What the parts of the server share. Handlers need only api/call.h. */
#pragma once

#include <stdatomic.h>

#include "api/call.h"

/* Carries calls that have news back to the server's thread. Calls keep it alive. */
typedef struct Bell Bell;

typedef struct {
    bool given;
    char *text;
    GPtrArray *texts;
    int64_t number;
} ApiValue;

typedef struct {
    GMutex lock; /* for the rest */
    GCond changed;
    GByteArray *pending;
    size_t sent; /* of those */
    bool ended;
    bool broke;
} ApiStream;

struct ApiCall {
    Bell *bell;
    Config *config;
    Services *services;
    const ApiEndpoint *endpoint;
    ApiValue values[API_MAX_FIELDS]; /* in the order of the endpoint's fields */
    GString *received;               /* or NULL */
    Bytes body;
    void *connection; /* for the server's thread; NULL once nobody waits for the answer */
    atomic_bool should_stop;

    atomic_bool answered; /* the rest may be read once it is set */
    int status;
    const char *media_type;
    const char *const *headers;
    GBytes *content; /* or the next */
    ApiStream *stream;
};

/* An answer gives up one reference. */
ApiCall *call_new(Bell *bell, Config *config, Services *services);
ApiCall *call_ref(ApiCall *call);
void call_unref(ApiCall *call);

/* Nobody will read the answer. */
void call_abandon(ApiCall *call);

/* Moves streamed bytes into the buffer, and returns how many. *ended is set once there will be no more. */
size_t call_read_stream(ApiCall *call, char *buffer, size_t size, bool *ended);

Bell *bell_new(GError **error);
Bell *bell_ref(Bell *bell);
void bell_unref(Bell *bell);
int bell_fd(const Bell *bell);

/* Any thread. Takes a reference to the call; NULL only wakes the server. */
void bell_ring(Bell *bell, ApiCall *call);

/* False if there is news already. Otherwise the next ring makes the descriptor readable. */
bool bell_doze(Bell *bell);

/* Trades an empty array for the calls that have rung. */
GPtrArray *bell_take(Bell *bell, GPtrArray *empty);

/* Later rings are dropped. */
void bell_close(Bell *bell);

typedef enum {
    FIELD_IN_PATH,
    FIELD_IN_QUERY,
    FIELD_IN_BODY,
} FieldPlace;

FieldPlace field_place(const ApiEndpoint *endpoint, const ApiField *field);

/* Each fills in the call's values, or fails with a usage error. Paths and queries are still percent-encoded. */
bool fields_read_path(ApiCall *call, const char *path, GError **error);
bool fields_read_query(ApiCall *call, const char *name, const char *value, GError **error);
bool fields_read_body(ApiCall *call, GError **error); /* the last */

/* Ends with NULL. */
extern const ApiEndpoint *const API_AREAS[];

/* NULL if there is none. */
const ApiEndpoint *router_find(const char *method, const char *path);

/* The methods that the path has, as in an Allow header, or NULL. Free with g_free. */
char *router_methods(const char *path);

/* Free with json_object_put. */
Result *openapi_document(void);
