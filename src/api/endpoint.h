/* How an endpoint is declared, once, for routing and for the OpenAPI file. api/call.h is what its handler uses. */
#pragma once

#include "ops/task.h"

#define API_MAX_FIELDS 16

typedef struct ApiCall ApiCall;

typedef enum {
    API_TEXT,     /* UTF-8, not empty, with no NUL */
    API_TEXTS,    /* a list; in a query, the name is repeated */
    API_FLAG,     /* true or false */
    API_COUNT,    /* from 1 to max */
    API_TIME,     /* with its zone, or from now, as in -2h */
    API_DURATION, /* as in 1h30m */
} ApiType;

/*
 * An argument. It comes from the path if that has its {name}. Otherwise it is a member of the JSON body, or is in the
 * query if the method is GET or the endpoint has a `body` of its own. What is not declared is refused.
 */
typedef struct {
    const char *name;
    ApiType type;
    const char *doc;
    bool required;
    int64_t max;
} ApiField;

/* Where a handler runs. Each lane has a few threads and a bounded queue, so none starves another. */
typedef enum {
    API_LANE_NONE,    /* the server's own thread: the handler must not block */
    API_LANE_PROBE,   /* for calls without a token; one thread */
    API_LANE_READ,    /* short blocking work */
    API_LANE_CHANGE,  /* the same, for what an operator must be able to do while reads are slow */
    API_LANE_LONG,    /* work in batches, with no time limit */
    API_LANE_METRICS, /* so that a scrape waits behind nothing that waits for a database */
    API_LANES,
} ApiLane;

/*
 * `body` and `answer` are shapes: JSON in single quotes that looks like the value.
 *
 *   'string' 'integer' 'number' 'boolean' 'object' 'any'    a type; 'string?' may be null
 *   'committed|aborted'                                     one of these strings
 *   {'id': 'string', 'note?': 'string'}                     an object, which may lack 'note'
 *   ['string']                                              a list
 *   ['string', ['string']]                                  with two shapes or more, any one of them
 */
typedef struct {
    const char *method; /* GET also answers HEAD */
    const char *path;   /* {name} stands for one segment; the first match wins */
    const char *name;   /* the operationId; NULL leaves it out of the OpenAPI file */
    const char *summary;
    void (*handle)(ApiCall *call);
    ApiLane lane;
    const ApiField *fields; /* ends with {0}; may be NULL */
    const char *body;       /* of a body that the handler reads itself */
    const char *answer;
    const char *media_type; /* of an answer that is not JSON */
    int statuses[3];        /* of success; 200 if there is none */
    bool needs_no_token;
    bool keeps_own_time; /* api.timeout does not end the wait for its answer */

    /* In place of `handle`, on a lane: it gets api_task, and what it returns goes to api_conclude. */
    Result *(*act)(ApiCall *call, const Task *task, GError **error);
} ApiEndpoint;

/* The members of a message in a shape, as send_read_object takes them. */
#define API_MESSAGE_MEMBERS                                                                                 \
    "'topic': 'string', 'payload?': 'any', 'payload_bytes?': 'string?', 'msg_key?': ['string?', 'number']," \
    " 'idempotency_key?': ['string?', 'number'], 'headers?': ['object', 'string?'], 'deliver_at?': 'string?'"

/* One list for each area, ending with {0}. api/router.c joins them. */
extern const ApiEndpoint DEAD_ENDPOINTS[];
extern const ApiEndpoint HALF_ENDPOINTS[];
extern const ApiEndpoint DOCTOR_ENDPOINTS[];
extern const ApiEndpoint CONSOLE_ENDPOINTS[];
extern const ApiEndpoint METRICS_ENDPOINTS[];
extern const ApiEndpoint HEALTH_ENDPOINTS[];
extern const ApiEndpoint HISTORY_ENDPOINTS[];
extern const ApiEndpoint MESSAGE_ENDPOINTS[];
extern const ApiEndpoint ROUTE_ENDPOINTS[];
extern const ApiEndpoint TRANSACTION_ENDPOINTS[];
