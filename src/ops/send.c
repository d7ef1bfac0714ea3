#include "ops/send.h"

#include <string.h>

#include "core/base64.h"
#include "core/error.h"
#include "core/json_syntax.h"
#include "core/suggest.h"
#include "core/timestamp.h"
#include "store/enqueue.h"

bool send_check(const MessageRow *row, GError **error)
{
    g_autoptr(Message) message = message_new(0, row);
    if (message->defect != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s", message->defect);
    if (message->erased)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "bad headers: not a JSON object of strings");
    if (row->payload.length > 0 && !g_utf8_validate_len(row->payload.data, row->payload.length, NULL))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "bad payload: it is not UTF-8 text, or has a NUL\n"
                           "hint: send other bytes as \"payload_bytes\", in base64");
    return true;
}

enum {
    TOPIC,
    KEY,
    IDEMPOTENCY_KEY,
    HEADERS,
    PAYLOAD,
    PAYLOAD_BYTES,
    DELIVER_AT,
    COLUMNS
};
static const char *const COLUMN_NAMES[COLUMNS + 1] = {"topic",   "msg_key",       "idempotency_key", "headers",
                                                      "payload", "payload_bytes", "deliver_at"};

/* A string gives its content, which `decoded` keeps. Any other value gives its own text, and so keeps its digits. */
static Bytes value_text(Bytes json, GPtrArray *decoded)
{
    if (json.data[0] != '"')
        return json.data[0] == 'n' ? (Bytes){0} : json;
    GString *text = memchr(json.data, '\\', json.length) != NULL
                        ? json_decode_string(json)
                        : g_string_new_len(json.data + 1, (gssize)json.length - 2);
    Bytes content = {text->str, text->len};
    g_ptr_array_add(decoded, g_string_free(text, false));
    return content;
}

/* NULL if there is none, or a NUL inside would cut it short. */
static const char *whole_text(Bytes text)
{
    return text.data != NULL && strlen(text.data) == text.length ? text.data : NULL;
}

static bool fits_column(size_t column, Bytes json)
{
    bool is_key = column == KEY || column == IDEMPOTENCY_KEY;
    return column == PAYLOAD || column == HEADERS || strchr(is_key ? "\"n-0123456789" : "\"n", json.data[0]) != NULL;
}

static bool read_columns(Bytes json, const char *const *others, Bytes values[COLUMNS], GPtrArray *decoded,
                         GError **error)
{
    bool seen[COLUMNS] = {false};
    JsonMember member = {0};
    while (json_next_member(json, &member)) {
        const char *name = whole_text(value_text(member.name, decoded));
        size_t column = 0;
        while (column < COLUMNS && g_strcmp0(name, COLUMN_NAMES[column]) != 0)
            column++;
        if (column == COLUMNS && name != NULL && others != NULL && g_strv_contains(others, name))
            continue;
        if (column == COLUMNS) {
            name = name != NULL ? name : "...";
            g_autofree char *hint = suggest_hint(name, COLUMN_NAMES);
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown column \"%s\"\nhint: %s", suggest_shown(name), hint);
        }
        if (seen[column])
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" is given twice", name);
        if (!fits_column(column, member.value))
            return outbox_fail(error, OUTBOX_ERROR_USAGE, "\"%s\" must be a string", name);
        seen[column] = true;
        values[column] = value_text(member.value, decoded);
    }
    return values[TOPIC].data != NULL || outbox_fail(error, OUTBOX_ERROR_USAGE, "\"topic\" is missing");
}

bool send_read_object(Bytes json, const char *const *others, GPtrArray *kept, MessageRow *row, GError **error)
{
    if (json.data[0] != '{')
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "not a JSON object\nhint: write {\"topic\": \"order.created\", \"payload\": {\"id\": 42}}");
    Bytes values[COLUMNS] = {{0}};
    if (!read_columns(json, others, values, kept, error))
        return false;
    *row = (MessageRow){.topic = values[TOPIC],
                        .key = values[KEY],
                        .idempotency_key = values[IDEMPOTENCY_KEY],
                        .headers = values[HEADERS],
                        .payload = values[PAYLOAD]};

    Bytes time = values[DELIVER_AT];
    if (time.data != NULL && (whole_text(time) == NULL || !timestamp_parse(time.data, &row->deliver_at_us)))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "bad deliver_at: not a time with its zone\nhint: write " TIMESTAMP_EXAMPLES);
    Bytes base64 = values[PAYLOAD_BYTES];
    GBytes *bytes = whole_text(base64) != NULL ? base64_decode(base64.data) : NULL;
    if (base64.data != NULL && bytes == NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "bad payload_bytes: not base64");
    if (bytes != NULL) {
        char *data = g_bytes_unref_to_data(bytes, &row->payload_bytes.length);
        g_ptr_array_add(kept, data);
        row->payload_bytes.data = data != NULL ? data : "";
    }
    return send_check(row, error);
}

void send_explain(GError **error, bool committing)
{
    bool unknown = committing && g_error_matches(*error, DB_ERROR, DB_ERROR_UNAVAILABLE);
    g_prefix_error(error, "%s: ", unknown ? "the commit may or may not have happened" : "nothing was enqueued");
}

typedef struct {
    Db *db;
    Spool *spool;
    MessageRow only; /* of a single message, for its origin */
    bool committing;
} Sending;

static bool insert_batch(const MessageRow *rows, size_t count, void *data, GError **error)
{
    Sending *sending = data;
    if (spool_count(sending->spool) > 1)
        return enqueue_rows(sending->db, rows, count, error);
    sending->only = rows[0];
    return enqueue_identified(sending->db, &sending->only, 1, error);
}

static bool insert_all(G_GNUC_UNUSED Db *db, void *data, GError **error)
{
    Sending *sending = data;
    return sending->committing = spool_replay(sending->spool, insert_batch, sending, error);
}

Result *send_commit(Db *db, Spool *spool, GError **error)
{
    int64_t installation = 0;
    Sending sending = {db, spool};
    g_autoptr(GError) failure = NULL;
    if (!databases_reach(db, &installation, &failure) || !db_transact(db, insert_all, &sending, &failure)) {
        send_explain(&failure, sending.committing);
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    char id[MESSAGE_ID_LENGTH + 1];
    message_id_format(installation, sending.only.origin, id);
    Result *result = json_object_new_object();
    result_set_int(result, "count", (int64_t)spool_count(spool));
    result_set_text(result, "message_id", spool_count(spool) == 1 ? id : NULL);
    return result;
}
