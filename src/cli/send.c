#include "ops/send.h"

#include <string.h>

#include "cli/json_lines.h"
#include "cli/print.h"
#include "core/error.h"

static bool add_header(Result *headers, const char *text, GError **error)
{
    size_t length = strcspn(text, ":=");
    if (text[length] == '\0')
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--header needs a name and a value\nhint: write NAME=VALUE");
    g_autofree char *name = g_ascii_strdown(text, (gssize)length);
    if (json_object_object_get(headers, name) != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--header names the same header twice");
    const char *value = text + length + 1;
    json_object_object_add(headers, name, json_object_new_string(value + strspn(value, " ")));
    return true;
}

/* The row that the command line describes. Its headers' text belongs to `headers`. */
static bool read_row(const Invocation *invocation, Result *headers, MessageRow *row, GError **error)
{
    const GPtrArray *given = invocation_values(invocation, "header");
    for (size_t i = 0; given != NULL && i < given->len; i++) {
        if (!add_header(headers, given->pdata[i], error))
            return false;
    }
    *row = (MessageRow){
        .topic = text_bytes(invocation_argument(invocation, 0)),
        .payload = text_bytes(invocation_argument(invocation, 1)),
        .key = text_bytes(invocation_value(invocation, "key")),
        .idempotency_key = text_bytes(invocation_value(invocation, "idempotency-key")),
    };
    if (given != NULL)
        row->headers = text_bytes(json_object_to_json_string_ext(headers, JSON_C_TO_STRING_NOSLASHESCAPE));
    return invocation_time(invocation, "deliver-at", &row->deliver_at_us, error) && send_check(row, error);
}

typedef struct {
    Spool *spool;
    MessageRow row;
} Payloads;

static bool add_payload(Bytes line, G_GNUC_UNUSED Bytes json, void *data, GError **error)
{
    Payloads *payloads = data;
    if (payloads->row.idempotency_key.data != NULL && spool_count(payloads->spool) > 0)
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "--idempotency-key would make consumers drop this message as a repeat\n"
                           "hint: leave out TOPIC, and give each line its own \"idempotency_key\"");
    payloads->row.payload = line;
    return send_check(&payloads->row, error) && spool_add(payloads->spool, &payloads->row, error);
}

static bool add_object(G_GNUC_UNUSED Bytes line, Bytes json, void *spool, GError **error)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) failure = NULL;
    MessageRow row;
    if (send_read_object(json, NULL, kept, &row, &failure))
        return spool_add(spool, &row, error);
    bool may_be_payload = g_str_has_prefix(failure->message, "unknown column");
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s%s", failure->message,
                       may_be_payload ? "\nhint: with a TOPIC, each line is a payload" : "");
}

static bool gather_objects(const Invocation *invocation, Spool *spool, GError **error)
{
    static const char *const NEED_A_TOPIC[] = {"key", "idempotency-key", "header", "deliver-at"};
    for (size_t i = 0; i < G_N_ELEMENTS(NEED_A_TOPIC); i++) {
        if (invocation_has(invocation, NEED_A_TOPIC[i]))
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "--%s needs a TOPIC\nhint: without one, each line gives its own columns",
                               NEED_A_TOPIC[i]);
    }
    return json_lines_read(stdin, add_object, spool, error);
}

static bool gather(const Invocation *invocation, Spool *spool, GError **error)
{
    if (invocation_argument(invocation, 0) == NULL)
        return gather_objects(invocation, spool, error);
    if (g_strcmp0(invocation_argument(invocation, 1), "-") == 0)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "the PAYLOAD is -\nhint: leave it out to read standard input");
    g_autoptr(Result) headers = json_object_new_object();
    Payloads payloads = {spool};
    if (!read_row(invocation, headers, &payloads.row, error))
        return false;
    if (payloads.row.payload.data != NULL)
        return spool_add(spool, &payloads.row, error);
    return json_lines_read(stdin, add_payload, &payloads, error);
}

static bool send_messages(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    const DatabaseConfig *database =
        config != NULL ? databases_pick(config, invocation_value(invocation, "database"), error) : NULL;
    g_autoptr(Db) db = database != NULL ? databases_open(database, DB_OPEN_EXISTING, error) : NULL;
    if (db == NULL)
        return false;
    g_autoptr(Spool) spool = spool_new();
    if (!gather(invocation, spool, error)) {
        g_prefix_error(error, "nothing was enqueued: ");
        return false;
    }
    g_autoptr(Result) result = send_commit(db, spool, error);
    if (result == NULL) {
        g_prefix_error(error, "database %s: ", database->name);
        return false;
    }
    if (invocation_has(invocation, "json"))
        print_json(result);
    else if (spool_count(spool) == 1)
        puts(result_get_text(result, "message_id"));
    else
        printf("enqueued %zu messages\n", spool_count(spool));
    return true;
}

static const Option OPTIONS[] = {
    {"key", "KEY", "The ordering key."},
    {"idempotency-key", "KEY", "The business serial number, for a single message."},
    {"header", "NAME=VALUE", "A header; may be repeated.", .repeats = true},
    {"deliver-at", "TIME", "Not before this time, such as `2030-01-31T09:00:00Z` or `+10m`."},
    {"database", "NAME", "Which one, if the config has several."},
    JSON_OPTION,
    {0},
};

static const char *const EXAMPLES[] = {
    "outboxd send order.created '{\"id\":42}' --key order-42",
    "outboxd send order.created < payloads.jsonl",
    "echo '{\"topic\":\"order.paid\",\"msg_key\":\"order-42\",\"payload\":{\"total\":19.90}}' | outboxd send",
    NULL,
};

const Command SEND_COMMAND = {
    .name = "send",
    .arguments = "[TOPIC [PAYLOAD]]",
    .max_arguments = 2,
    .summary = "Enqueue messages.",
    .description = "Without PAYLOAD, each line of standard input is the JSON payload of one message, kept byte for\n"
                   "byte. Without TOPIC too, each line is an object with the column names of `outbox_message`.\n"
                   "All messages go in one transaction, so after a bad line none is enqueued.\n"
                   "It prints the id of a single message, or else the count.",
    .options = OPTIONS,
    .examples = EXAMPLES,
    .run = send_messages,
};
