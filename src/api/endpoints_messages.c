/* POST /v1/messages. Calls that arrive during one commit share the next, and share its INSERT statements too. */
#include "api/call.h"
#include "api/service.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "ops/send.h"
#include "store/enqueue.h"
#include "store/schema.h"

#define MAX_MESSAGES 10000

typedef struct {
    Write write;
    ApiCall *call;
    GArray *rows;    /* MessageRow; each gets its origin once it is inserted */
    GPtrArray *kept; /* what they point to, beside the call's body */
    int64_t installation;
    bool committing;
} Sending;

static void sending_free(Sending *sending)
{
    g_array_unref(sending->rows);
    g_ptr_array_unref(sending->kept);
    g_free(sending);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sending, sending_free)

static bool insert_all(Db *db, Write **writes, size_t count, GError **error)
{
    g_autoptr(GArray) rows = g_array_sized_new(false, false, sizeof(MessageRow), (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        Sending *sending = (Sending *)writes[i];
        sending->committing = false;
        g_array_append_vals(rows, sending->rows->data, sending->rows->len);
    }
    int64_t installation = 0;
    MessageRow *row = &g_array_index(rows, MessageRow, 0);
    if (!schema_check(db, &installation, error) || !enqueue_identified(db, row, rows->len, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        Sending *sending = (Sending *)writes[i];
        sending->installation = installation;
        sending->committing = true;
        for (guint j = 0; j < sending->rows->len; j++)
            g_array_index(sending->rows, MessageRow, j).origin = row++->origin;
    }
    return true;
}

static void answer_ids(const Sending *sending)
{
    guint count = sending->rows->len;
    g_autoptr(GString) ids = g_string_sized_new((size_t)count * (MESSAGE_ID_LENGTH + 3));
    for (guint i = 0; i < count; i++) {
        char id[MESSAGE_ID_LENGTH + 1];
        message_id_format(sending->installation, g_array_index(sending->rows, MessageRow, i).origin, id);
        g_string_append(ids, i > 0 ? ",\"" : "\"");
        g_string_append(ids, id);
        g_string_append_c(ids, '"');
    }
    api_answer_printf(sending->call, 201, "{\"count\":%u,\"message_id\":%s,\"message_ids\":[%s]}", count,
                      count == 1 ? ids->str : "null", ids->str);
}

static void finish(Write *write, const GError *error)
{
    g_autoptr(Sending) sending = (Sending *)write;
    if (error == NULL) {
        answer_ids(sending);
        return;
    }
    g_autoptr(GError) failure = g_error_copy(error);
    send_explain(&failure, sending->committing);
    api_fail(sending->call, failure);
}

static const WriteKind SENDING = {insert_all, finish};

static bool add_row(Sending *sending, Bytes json, GError **error)
{
    MessageRow row;
    if (!send_read_object(json, NULL, sending->kept, &row, error))
        return false;
    g_array_append_val(sending->rows, row);
    return true;
}

static bool read_rows(Sending *sending, Bytes body, GError **error)
{
    if (body.data[0] != '[')
        return add_row(sending, body, error);
    for (Bytes element = {0}; json_next_element(body, &element);) {
        if (sending->rows->len == MAX_MESSAGES)
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "too many messages: the limit of a call is %d", MAX_MESSAGES);
        if (!add_row(sending, element, error)) {
            g_prefix_error(error, "message %u: ", sending->rows->len + 1);
            return false;
        }
    }
    return true;
}

static void send_messages(ApiCall *call)
{
    g_autoptr(GError) error = NULL;
    Sending *sending = g_new(Sending, 1);
    *sending = (Sending){.call = call,
                         .rows = g_array_sized_new(false, false, sizeof(MessageRow), 1),
                         .kept = g_ptr_array_new_with_free_func(g_free)};
    const DatabaseConfig *database = databases_pick(api_config(call), api_text(call, "database"), &error);
    if (database != NULL && read_rows(sending, api_body(call), &error)) {
        sending->write = (Write){&SENDING, MAX(sending->rows->len, 1), api_body(call).length};
        if (api_submit(api_services(call), database->name, &sending->write, &error))
            return;
    }
    finish(&sending->write, error);
}

static const ApiField SEND_FIELDS[] = {
    {"database", API_TEXT, "Which one, if the config has several."},
    {0},
};

const ApiEndpoint MESSAGE_ENDPOINTS[] = {
    {"POST", "/v1/messages", "sendMessages", "Enqueue one message or a list of them, all or none.", send_messages,
     .fields = SEND_FIELDS, .body = "[{" API_MESSAGE_MEMBERS "}, [{" API_MESSAGE_MEMBERS "}]]",
     .answer = "{'count': 'integer', 'message_id': 'string?', 'message_ids': ['string']}", .statuses = {201}},
    {0},
};
