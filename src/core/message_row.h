/* What a message may hold. liboutbox shares this file, so it uses no GLib. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "core/message_id.h"
#include "core/units.h"

#define MESSAGE_MAX_PAYLOAD_BYTES (16 * MIB)
#define MESSAGE_MAX_KEY_BYTES 512 /* msg_key and idempotency_key */
#define MESSAGE_MAX_HEADERS_BYTES (32 * KIB)
#define MESSAGE_MAX_BYTES (MESSAGE_MAX_PAYLOAD_BYTES + 64 * KIB) /* the content of a larger row is not even read */

#define MESSAGE_BAD_TOPIC "bad topic: it must be 1 to 255 bytes of UTF-8 with no line break or other control character"
#define MESSAGE_HEADERS_TOO_LARGE "bad headers: larger than 32 KiB"

/* The tombstone that `erase` leaves in the headers column. */
#define MESSAGE_ERASED "erased"
/* Stored for a deliver_at that the database could not read as a time. */
#define MESSAGE_UNREADABLE_TIME (-1)

typedef struct {
    const char *data; /* NULL for SQL's NULL */
    size_t length;
} Bytes;

static inline Bytes text_bytes(const char *text)
{
    return (Bytes){text, text != NULL ? strlen(text) : 0};
}

/* A row as it is stored, not yet checked. */
typedef struct {
    int64_t seq;
    MessageOrigin origin;
    int64_t logged_at_us;
    int64_t deliver_at_us; /* 0: none */
    size_t stored_bytes;
    Bytes topic, key, idempotency_key, headers, payload, payload_bytes;
} MessageRow;

/* Why the row can never be sent, as "cause: detail", or NULL. It does not look at the headers. */
const char *message_row_defect(const MessageRow *row);

/* The same for one header. */
const char *header_defect(const char *name, Bytes value);

bool header_name_is_valid(const char *name);
bool header_value_is_valid(const char *value, size_t length);
