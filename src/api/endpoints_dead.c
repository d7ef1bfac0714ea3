/* `dead`. */
#include "api/operate.h"
#include "ops/dead.h"

static DeadSelection selection_of(const ApiCall *call)
{
    return (DeadSelection){
        .ids = api_texts(call, "ids"),
        .route = api_text(call, "route"),
        .topic = api_text(call, "topic"),
        .key = api_text(call, "key"),
        .error = api_text(call, "error"),
        .cause = api_text(call, "cause"),
        .since_us = api_number(call, "since", 0),
        .until_us = api_number(call, "until", NEVER),
        .no_route = api_flag(call, "no_route"),
        .all = api_flag(call, "all"),
    };
}

static Result *list(ApiCall *call, const Task *task, GError **error)
{
    DeadSelection selection = selection_of(call);
    return dead_list(task, &selection, api_number(call, "limit", DEAD_LIST_DEFAULT_LIMIT), api_text(call, "after"),
                     error);
}

static Result *summarise(ApiCall *call, const Task *task, GError **error)
{
    DeadSelection selection = selection_of(call);
    return dead_summary(task, &selection, error);
}

static Result *replay(ApiCall *call, const Task *task, GError **error)
{
    DeadSelection selection = selection_of(call);
    return dead_replay(task, &selection, api_number(call, "rate", DEAD_DEFAULT_RATE), error);
}

static Result *discard(ApiCall *call, const Task *task, GError **error)
{
    DeadSelection selection = selection_of(call);
    return dead_discard(task, &selection, error);
}

// clang-format off
#define FILTER_FIELDS                                                                     \
    {"ids", API_TEXTS, "Only these messages."},                                           \
    {"route", API_TEXT, "Only on this route."},                                           \
    {"no_route", API_FLAG, "Only those that no route took."},                             \
    {"topic", API_TEXT, "Only this topic; `*` stands for one word and `#` for any number."}, \
    {"key", API_TEXT, "Only this msg_key."},                                              \
    {"error", API_TEXT, "Only if the last error contains this text, in this case."},      \
    {"cause", API_TEXT, "Only this cause, as the summary names it."},                     \
    {"since", API_TIME, "Only if it died at or after this time."},                        \
    {"until", API_TIME, "Only if it died before this time."},                             \
    DATABASE_FIELD
#define ALL_FIELD {"all", API_FLAG, "Every dead letter; needed when there is no id or filter."}
// clang-format on

static const ApiField LIST_FIELDS[] = {
    FILTER_FIELDS,
    {"limit", API_COUNT, "At most this many from each database; " G_STRINGIFY(DEAD_LIST_DEFAULT_LIMIT) " by default.",
     .max = DEAD_LIST_MAX_LIMIT},
    {"after", API_TEXT, "A database's `next` from the last page."},
    {0},
};
static const ApiField SUMMARY_FIELDS[] = {FILTER_FIELDS, {0}};
static const ApiField REPLAY_FIELDS[] = {
    FILTER_FIELDS,
    ALL_FIELD,
    {"rate", API_COUNT, "Letters a second, over all databases; " G_STRINGIFY(DEAD_DEFAULT_RATE) " by default.",
     .max = DEAD_MAX_RATE},
    DRY_RUN_FIELD,
    {0},
};
static const ApiField DISCARD_FIELDS[] = {FILTER_FIELDS, ALL_FIELD, DRY_RUN_FIELD, {0}};

#define LETTERS                                                                                        \
    ", 'dead': [{'database': 'string', 'route': 'string?', 'message_id': 'string', 'topic': 'string'," \
    " 'msg_key': 'string?', 'died_at': 'string', 'age_seconds': 'number', 'attempts': 'integer',"      \
    " 'holds_key': 'boolean', 'last_error': 'string?'}]"
#define CAUSES                                                                                       \
    ", 'causes': [{'database': 'string', 'route': 'string?', 'cause': 'string', 'count': 'integer'," \
    " 'holding_keys': 'integer', 'oldest_age_seconds': 'number', 'newest_age_seconds': 'number',"    \
    " 'until': 'string'}]"

const ApiEndpoint DEAD_ENDPOINTS[] = {
    {"GET", "/v1/dead", "listDead", "List dead letters, by route and in the order of the log.", .act = list,
     .lane = API_LANE_READ, .fields = LIST_FIELDS, .answer = TASK_SHAPE(", 'next': 'string?'", LETTERS)},
    {"GET", "/v1/dead/summary", "summariseDead", "Count dead letters by route and cause.", .act = summarise,
     .lane = API_LANE_READ, .fields = SUMMARY_FIELDS, .answer = TASK_SHAPE("", CAUSES)},
    {"POST", "/v1/dead/replay", "replayDead", "Send dead letters again.", .act = replay, .lane = API_LANE_LONG,
     .fields = REPLAY_FIELDS, .answer = TASK_SHAPE(", 'replayed': 'integer', 'unrouted': 'integer'", "")},
    {"POST", "/v1/dead/discard", "discardDead", "Give up on dead letters.", .act = discard, .lane = API_LANE_LONG,
     .fields = DISCARD_FIELDS, .answer = TASK_SHAPE(", 'discarded': 'integer'", "")},
    {0},
};
