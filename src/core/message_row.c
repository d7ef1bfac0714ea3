#include "core/message_row.h"

#include <string.h>

#include "core/encoding.h"
#include "core/topic.h"

bool header_name_is_valid(const char *name)
{
    static const char TOKEN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";
    return name[0] != '\0' && name[strspn(name, TOKEN)] == '\0';
}

bool header_value_is_valid(const char *value, size_t length)
{
    return text_is_plain(value, length);
}

const char *header_defect(const char *name, Bytes value)
{
    if (!header_name_is_valid(name))
        return "bad headers: a name has a character that HTTP does not allow";
    if (!header_value_is_valid(value.data, value.length))
        return "bad headers: a value has a line break or another control character";
    return NULL;
}

const char *message_row_defect(const MessageRow *row)
{
    if (!topic_is_valid(row->topic.data, row->topic.length))
        return MESSAGE_BAD_TOPIC;
    if (row->key.length > MESSAGE_MAX_KEY_BYTES || !text_is_plain(row->key.data, row->key.length))
        return "bad msg_key: it must be at most 512 bytes of UTF-8 with no line break or other control character";
    if (row->idempotency_key.length > MESSAGE_MAX_KEY_BYTES ||
        !text_is_plain(row->idempotency_key.data, row->idempotency_key.length))
        return "bad idempotency_key: it must be at most 512 bytes of UTF-8 with no line break or other control "
               "character";
    if (row->stored_bytes > MESSAGE_MAX_BYTES ||
        row->payload.length + row->payload_bytes.length > MESSAGE_MAX_PAYLOAD_BYTES)
        return "too large: the limit of a payload is 16 MiB";
    if (row->payload.length > 0 && row->payload_bytes.length > 0)
        return "bad payload: both payload and payload_bytes are set";
    if (row->deliver_at_us == MESSAGE_UNREADABLE_TIME)
        return "bad deliver_at: it is neither an ISO 8601 time nor a number of seconds since 1970";
    return NULL;
}
