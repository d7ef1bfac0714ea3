/* A message in memory. It never changes once made, so any thread may read it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/message_row.h"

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

/* True for a name, in lower case, that only outboxd or the transport may set. */
bool header_is_reserved(const char *name);
