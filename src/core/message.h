/* A message in memory. It never changes once made, so any thread may read it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/message_id.h"
#include "core/units.h"

#define MESSAGE_MAX_PAYLOAD_BYTES (16 * MIB)
#define MESSAGE_MAX_KEY_BYTES 512 /* msg_key and idempotency_key */
#define MESSAGE_MAX_HEADERS_BYTES (32 * KIB)
#define MESSAGE_MAX_BYTES (MESSAGE_MAX_PAYLOAD_BYTES + 64 * KIB) /* the content of a larger row is not even read */

#define MESSAGE_BAD_TOPIC "bad topic: it must be 1 to 255 bytes of UTF-8 with no line break or other control character"

/* The tombstone that `erase` leaves in the headers column. */
#define MESSAGE_ERASED "erased"
/* Stored for a deliver_at that the database could not read as a time. */
#define MESSAGE_UNREADABLE_TIME (-1)

typedef struct {
    const char *data; /* NULL for SQL's NULL */
    size_t length;
} Bytes;

/* A row as it is stored, not yet checked. */
typedef struct {
    int64_t seq;
    MessageOrigin origin;
    int64_t logged_at_us;
    int64_t deliver_at_us; /* 0: none */
    size_t stored_bytes;
    Bytes topic, key, idempotency_key, headers, payload, payload_bytes;
} MessageRow;

typedef struct {
    int64_t seq;
    MessageOrigin origin;
    int64_t logged_at_us;
    int64_t deliver_at_us;
    int64_t installation;
    int64_t key_hash; /* never negative; the seq where there is no key. It picks the shard. */
    char id[MESSAGE_ID_LENGTH + 1];
    bool binary; /* the payload came from payload_bytes */
    bool erased;
    const char *defect; /* why it can never be sent, as "cause: detail"; else NULL, and what follows is checked */
    const char *topic;  /* empty if the stored one is not valid */
    const char *key;    /* NULL if NULL or empty in the row, as is the next */
    const char *idempotency_key;
    char **headers;      /* name, value, ..., NULL; names are HTTP tokens in lower case. NULL if there are none. */
    Bytes payload;       /* never NULL, and followed by a NUL */
    size_t memory_bytes; /* what it costs to keep */
} Message;

Message *message_new(int64_t installation, const MessageRow *row);
Message *message_ref(Message *message);
void message_unref(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_unref)

/* The value of a header, named in lower case, or NULL. */
const char *message_header(const Message *message, const char *name);

bool header_name_is_valid(const char *name);
bool header_value_is_valid(const char *value, size_t length);

/* True for a name, in lower case, that only outboxd or the transport may set. */
bool header_is_reserved(const char *name);
