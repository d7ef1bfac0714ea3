/* A broker's record as a row of outbox_message. No I/O. docs/feeds.md says what becomes of each part. */
#pragma once

#include "core/message.h"

typedef struct {
    Bytes name;
    Bytes value;
} RecordHeader;

/* Any bytes will do, and NULL data stands for what is absent. */
typedef struct {
    const char *source; /* the topic where the record has none that is valid, such as its queue's name */
    Bytes topic;
    Bytes key;
    Bytes idempotency_key; /* the same each time it is consumed; an idempotency-key header takes its place */
    Bytes payload;
    const RecordHeader *headers;
    size_t header_count;
} Record;

/* A copy whose parts are kept in the chunk, each followed by a NUL, except for the array of headers: g_free that. */
Record record_copy(const Record *record, GStringChunk *chunk);

size_t record_bytes(const Record *record);

/* The row points into the record, which is a copy, and into the chunk. */
MessageRow record_to_row(const Record *record, bool ascii_only, GStringChunk *chunk);
