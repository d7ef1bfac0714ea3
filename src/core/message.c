#include "core/message.h"

#include <json.h>
#include <string.h>
#include <xxhash.h>

#include "core/topic.h"

bool header_is_reserved(const char *name)
{
    static const char *const NAMES[] = {
        "webhook-id",     "webhook-timestamp", "webhook-signature", "idempotency-key", "ce-specversion",     "ce-id",
        "ce-source",      "ce-type",           "ce-subject",        "ce-time",         "ce-datacontenttype", "host",
        "content-length", "transfer-encoding", "connection",        "keep-alive",      "proxy-connection",   "te",
        "trailer",        "upgrade",           "http2-settings",    "expect",          "accept-encoding",    NULL,
    };
    return g_strv_contains(NAMES, name);
}

static json_object *parse_flat_object(Bytes text)
{
    json_tokener *tokener = json_tokener_new_ex(2);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *object = json_tokener_parse_ex(tokener, text.data, (int)text.length);
    bool whole = json_tokener_get_parse_end(tokener) == text.length;
    json_tokener_free(tokener);
    if (whole && json_object_is_type(object, json_type_object))
        return object;
    json_object_put(object);
    return NULL;
}

static const char *member_defect(const char *name, json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return "bad headers: a value is not a string";
    return header_defect(name, (Bytes){json_object_get_string(value), (size_t)json_object_get_string_len(value)});
}

/* Returns the defect, if any. */
static const char *read_headers(Message *message, Bytes text)
{
    /* JSON libraries write "null" for a map that is absent. */
    if (text.length == 0 || (text.length == 4 && memcmp(text.data, "null", 4) == 0))
        return NULL;
    if (text.length > MESSAGE_MAX_HEADERS_BYTES)
        return MESSAGE_HEADERS_TOO_LARGE;
    json_object *object = parse_flat_object(text);
    if (object == NULL)
        return "bad headers: not a JSON object of strings";

    /* json-c cuts a name short at an escaped NUL, so that has to be found in the text. */
    const char *defect = NULL;
    for (size_t i = 0; i < text.length; i += text.data[i] == '\\' ? 2 : 1) {
        if (text.length - i >= 6 && memcmp(text.data + i, "\\u0000", 6) == 0)
            defect = "bad headers: they contain a NUL";
    }
    char **next = message->headers = g_new0(char *, 2 * (size_t)json_object_object_length(object) + 1);
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        if (defect != NULL || (defect = member_defect(member.key, member.val)) != NULL)
            break;
        *next++ = g_ascii_strdown(member.key, -1);
        *next++ = g_strdup(json_object_get_string(member.val));
    }
    json_object_put(object);
    return defect;
}

static const char *append(char **space, Bytes bytes)
{
    char *copy = *space;
    if (bytes.length > 0)
        memcpy(copy, bytes.data, bytes.length);
    copy[bytes.length] = '\0';
    *space += bytes.length + 1;
    return copy;
}

Message *message_new(int64_t installation, const MessageRow *row)
{
    bool binary = row->payload_bytes.data != NULL && row->payload.length == 0;
    Bytes payload = binary ? row->payload_bytes : row->payload;
    Bytes topic = topic_is_valid(row->topic.data, row->topic.length) ? row->topic : (Bytes){0};
    size_t size = sizeof(Message) + topic.length + row->key.length + row->idempotency_key.length + payload.length + 4;

    Message *message = g_atomic_rc_box_alloc(size);
    *message = (Message){
        .seq = row->seq,
        .origin = row->origin,
        .logged_at_us = row->logged_at_us,
        .deliver_at_us = row->deliver_at_us,
        .installation = installation,
        .key_hash = row->seq,
        .binary = binary,
        .erased = row->headers.length == strlen(MESSAGE_ERASED) &&
                  memcmp(row->headers.data, MESSAGE_ERASED, row->headers.length) == 0,
        .defect = message_row_defect(row),
        .memory_bytes = size + 2 * row->headers.length,
    };
    /* Its content is not here, but a checkpoint has to copy it, and the byte budget is what keeps checkpoints small. */
    if (row->stored_bytes > MESSAGE_MAX_BYTES)
        message->memory_bytes += MESSAGE_MAX_BYTES;
    char *space = (char *)(message + 1);
    message->topic = append(&space, topic);
    message->payload = (Bytes){append(&space, payload), payload.length};
    if (row->idempotency_key.length > 0)
        message->idempotency_key = append(&space, row->idempotency_key);
    if (row->key.length > 0) {
        message->key = append(&space, row->key);
        message->key_hash = (int64_t)(XXH64(row->key.data, row->key.length, (uint64_t)installation) >> 1);
    }
    if (message->defect == NULL && !message->erased)
        message->defect = read_headers(message, row->headers);
    message_id_format(installation, row->origin, message->id);
    return message;
}

Message *message_ref(Message *message)
{
    return g_atomic_rc_box_acquire(message);
}

static void message_clear(void *message)
{
    g_strfreev(((Message *)message)->headers);
}

void message_unref(Message *message)
{
    g_atomic_rc_box_release_full(message, message_clear);
}

const char *message_header(const Message *message, const char *name)
{
    for (char **header = message->headers; header != NULL && *header != NULL; header += 2) {
        if (strcmp(header[0], name) == 0)
            return header[1];
    }
    return NULL;
}
