/* SQL for the columns that the log, the archive, outbox_retry and outbox_dead have in common. */
#pragma once

#include "store/numbers.h"

#define MESSAGE_COLUMNS \
    "id, created_at, logged_at, deliver_at, size, topic, msg_key, idempotency_key, headers, payload, payload_bytes"

/* What columns_message reads. Rows that fail the condition come without their content. */
#define MESSAGE_SELECT(when)                                                             \
    "seq, id, created_at, logged_at, NULLIF(deliver_at, 0), size, "                      \
    "CASE WHEN " when " THEN topic ELSE substr(topic, 1, 256) END, "                     \
    "CASE WHEN " when " THEN msg_key ELSE substr(msg_key, 1, 513) END, "                 \
    "CASE WHEN " when " THEN idempotency_key END, CASE WHEN " when " THEN headers END, " \
    "CASE WHEN " when " THEN payload END, CASE WHEN " when " THEN payload_bytes END"

enum {
    COLUMN_SEQ,
    COLUMN_ID,
    COLUMN_CREATED_AT,
    COLUMN_LOGGED_AT,
    COLUMN_DELIVER_AT,
    COLUMN_SIZE,
    COLUMN_TOPIC,
    COLUMN_KEY,
    COLUMN_IDEMPOTENCY_KEY,
    COLUMN_HEADERS,
    COLUMN_PAYLOAD,
    COLUMN_PAYLOAD_BYTES,
    MESSAGE_SELECT_COUNT,
};

Message *columns_message(const DbRows *rows, size_t row, int64_t installation);
