#include "store/columns.h"

Message *columns_message(const DbRows *rows, size_t row, int64_t installation)
{
    MessageRow fields = {
        .seq = db_rows_int(rows, row, COLUMN_SEQ),
        .origin = {db_rows_int(rows, row, COLUMN_ID), db_rows_int(rows, row, COLUMN_CREATED_AT)},
        .logged_at_us = db_rows_int(rows, row, COLUMN_LOGGED_AT),
        .deliver_at_us = db_rows_int(rows, row, COLUMN_DELIVER_AT),
        .stored_bytes = (size_t)db_rows_int(rows, row, COLUMN_SIZE),
        .topic = db_rows_bytes(rows, row, COLUMN_TOPIC),
        .key = db_rows_bytes(rows, row, COLUMN_KEY),
        .idempotency_key = db_rows_bytes(rows, row, COLUMN_IDEMPOTENCY_KEY),
        .headers = db_rows_bytes(rows, row, COLUMN_HEADERS),
        .payload = db_rows_bytes(rows, row, COLUMN_PAYLOAD),
        .payload_bytes = db_rows_bytes(rows, row, COLUMN_PAYLOAD_BYTES),
    };
    return message_new(installation, &fields);
}
