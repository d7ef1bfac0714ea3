/* `show`, `erase`, `archive` and `init --print`. */
#include <string.h>

#include "api/operate.h"
#include "core/error.h"
#include "ops/archive.h"
#include "ops/erase.h"
#include "ops/init.h"
#include "ops/show.h"

static Result *show_message(ApiCall *call, const Task *task, GError **error)
{
    return show_id(task, api_text(call, "id"), error);
}

static Result *show_messages(ApiCall *call, const Task *task, GError **error)
{
    return show_key(task, api_text(call, "key"), api_number(call, "limit", SHOW_DEFAULT_LIMIT), error);
}

static Result *erase(ApiCall *call, const Task *task, GError **error)
{
    return erase_key(task, api_text(call, "key"), error);
}

static Result *archive(ApiCall *call, const Task *task, GError **error)
{
    RetentionConfig retention = task->config->retention;
    retention.log_us = api_number(call, "older_than", retention.log_us);
    return archive_now(task, &retention, error);
}

static bool write_line(Result *message, void *call, GError **error)
{
    size_t length = 0;
    const char *line = json_object_to_json_string_length(message, JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    return (api_stream(call, line, length) && api_stream(call, "\n", 1)) ||
           outbox_fail(error, OUTBOX_ERROR_FAILED, "nobody reads the export");
}

static void export(ApiCall *call)
{
    Task task = api_task(call);
    g_autoptr(GError) error = NULL;
    archive_export(&task, api_number(call, "since", 0), api_number(call, "until", NEVER), write_line, call, &error);
    api_stream_end(call, error);
}

static void print_sql(ApiCall *call, bool grants)
{
    g_autoptr(GError) error = NULL;
    char *sql = init_sql(api_config(call), api_text(call, "database"), !grants, grants, &error);
    if (sql != NULL)
        api_answer_bytes(call, 200, api_endpoint(call)->media_type, g_bytes_new_take(sql, strlen(sql)), NULL);
    else
        api_fail(call, error);
}

static void print_schema(ApiCall *call)
{
    print_sql(call, false);
}

static void print_grants(ApiCall *call)
{
    print_sql(call, true);
}

// clang-format off
#define KEY_FIELD {"key", API_TEXT, "The msg_key, compared as bytes.", .required = true}
// clang-format on

static const ApiField ID_FIELDS[] = {{"id", API_TEXT, "The message id."}, DATABASE_FIELD, {0}};
static const ApiField KEY_FIELDS[] = {
    KEY_FIELD,
    {"limit", API_COUNT, "At most this many from each database; " G_STRINGIFY(SHOW_DEFAULT_LIMIT) " by default.",
     .max = SHOW_MAX_LIMIT},
    DATABASE_FIELD,
    {0},
};
static const ApiField ERASE_FIELDS[] = {KEY_FIELD, DATABASE_FIELD, DRY_RUN_FIELD, {0}};
static const ApiField ARCHIVE_FIELDS[] = {
    {"older_than", API_DURATION, "In place of retention.log; `0` archives all that has been passed."},
    DATABASE_FIELD,
    DRY_RUN_FIELD,
    {0},
};
static const ApiField EXPORT_FIELDS[] = {
    {"since", API_TIME, "Only messages logged at or after this time."},
    {"until", API_TIME, "Only messages logged before this time."},
    DATABASE_FIELD,
    {0},
};
static const ApiField SQL_FIELDS[] = {DATABASE_FIELD, {0}};

#define STORIES                                                                                                 \
    ", 'messages': [{'database': 'string', 'message_id': 'string', 'topic': 'string?', 'msg_key': 'string?',"   \
    " 'idempotency_key': 'string?', 'created_at': 'string', 'deliver_at': 'string?', 'erased': 'boolean',"      \
    " 'kept_in': 'intake|log|archive?',"                                                                        \
    " 'routes': [{'route': 'string?', 'status': 'INIT|SUCCESS|FAIL|DEAD|DISCARDED', 'reason': 'string',"        \
    "  'retry_count': 'integer', 'attempts': 'integer', 'next_attempt_at': 'string?', 'last_error': 'string?'," \
    "  'ended_at': 'string?', 'blocked_by': 'string?', 'errors': [{'at': 'string', 'error': 'string'}],"        \
    "  'commands': ['string']}]}]"
#define ARCHIVED                                                                                          \
    ", 'archived': 'integer', 'deleted': 'integer', 'discarded': 'integer', 'inbox_deleted': 'integer', " \
    "'half_deleted': 'integer',"                                                                          \
    " 'decisions_deleted': 'integer'"

const ApiEndpoint HISTORY_ENDPOINTS[] = {
    {"GET", "/v1/messages/{id}", "showMessage", "What happened to a message on each route.", .act = show_message,
     .lane = API_LANE_READ, .fields = ID_FIELDS, .answer = TASK_SHAPE("", STORIES)},
    {"GET", "/v1/messages", "showKey", "The same for a key's latest messages.", .act = show_messages,
     .lane = API_LANE_READ, .fields = KEY_FIELDS, .answer = TASK_SHAPE(", 'more': 'boolean'", STORIES)},
    {"POST", "/v1/erase", "eraseKey", "Blank the content of a key's messages, in every table.", .act = erase,
     .lane = API_LANE_LONG, .fields = ERASE_FIELDS,
     .answer = TASK_SHAPE(", 'erased': 'integer', 'discarded': 'integer'", "")},
    {"POST", "/v1/archive", "archive", "Archive old messages now, and apply the retention settings.", .act = archive,
     .lane = API_LANE_LONG, .fields = ARCHIVE_FIELDS, .answer = TASK_SHAPE(ARCHIVED, "")},
    {"GET", "/v1/archive/export", "exportArchive", "The messages of a time range, as JSON Lines.", export,
     API_LANE_LONG, EXPORT_FIELDS, .media_type = "application/x-ndjson"},
    {"GET", "/v1/schema", "getSchema", "The SQL that creates the tables.", print_schema, API_LANE_READ, SQL_FIELDS,
     .media_type = "text/plain"},
    {"GET", "/v1/schema/grants", "getGrants", "The SQL that gives each role its least rights.", print_grants,
     API_LANE_READ, SQL_FIELDS, .media_type = "text/plain"},
    {0},
};
