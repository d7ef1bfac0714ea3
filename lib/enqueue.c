#include <stdlib.h>
#include <string.h>

#include "core/encoding.h"
#include "driver.h"

typedef struct {
    size_t length; /* past the limit, it only counts */
    char text[MESSAGE_MAX_HEADERS_BYTES];
} Json;

static void put(Json *json, char character)
{
    if (json->length < sizeof json->text)
        json->text[json->length] = character;
    json->length++;
}

/* The text has no control character, so there are only two to escape. */
static void put_string(Json *json, char before, const char *text)
{
    put(json, before);
    put(json, '"');
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            put(json, '\\');
        put(json, *text);
    }
    put(json, '"');
}

/* Returns the defect, if any. */
static const char *write_headers(Json *json, const OutboxHeader *headers, size_t count)
{
    json->length = 0;
    for (size_t i = 0; i < count; i++) {
        if (headers == NULL || headers[i].name == NULL || headers[i].value == NULL)
            return "bad headers: a name or a value is NULL";
        const char *defect = header_defect(headers[i].name, text_bytes(headers[i].value));
        if (defect != NULL)
            return defect;
        put_string(json, i == 0 ? '{' : ',', headers[i].name);
        put_string(json, ':', headers[i].value);
    }
    put(json, '}');
    return json->length > sizeof json->text ? MESSAGE_HEADERS_TOO_LARGE : NULL;
}

static const char *find_defect(const MessageRow *row)
{
    if (row->deliver_at_us < 0 || row->deliver_at_us >= YEAR_10000_US)
        return "bad deliver_at_us: it must be microseconds since 1970, up to the year 9999";
    if (row->payload_bytes.data == NULL && row->payload_bytes.length > 0)
        return "bad payload: payload_bytes is NULL but has a length";
    const char *defect = message_row_defect(row);
    if (defect == NULL && !text_is_utf8(row->payload.data, row->payload.length))
        return "bad payload: it is not UTF-8\nhint: put other bytes in payload_bytes";
    return defect;
}

static OutboxStatus insert(OutboxDb db, const MessageRow *row, OutboxError *error)
{
    const Value values[MAX_VALUES] = {
        {VALUE_TEXT, row->topic},
        {VALUE_TEXT, row->key},
        {VALUE_TEXT, row->idempotency_key},
        {VALUE_TEXT, row->headers},
        {VALUE_TEXT, row->payload},
        {VALUE_BYTES, row->payload_bytes},
        {VALUE_INTEGER, .integer = row->deliver_at_us},
    };
    Outcome outcome;
    OutboxStatus status = driver_run(db, (Statement){db.driver->enqueue, values, MAX_VALUES}, &outcome, error);
    if (status == OUTBOX_OK && !outcome.has_row)
        return report(error, OUTBOX_FAILED, "a trigger or rule kept the row out of outbox_message");
    return status;
}

OutboxStatus outbox_enqueue(OutboxDb db, const OutboxMessage *message, OutboxError *error)
{
    if (db.driver == NULL || db.handle == NULL || message == NULL)
        return report(error, OUTBOX_INVALID, "the connection or the message is NULL");
    MessageRow row = {
        .topic = text_bytes(message->topic),
        .key = text_bytes(message->key),
        .idempotency_key = text_bytes(message->idempotency_key),
        .payload = text_bytes(message->payload),
        .payload_bytes = {message->payload_bytes, message->payload_bytes_length},
        .deliver_at_us = message->deliver_at_us,
    };
    const char *defect = find_defect(&row);
    Json *json = NULL; /* too large for the stack of a small thread */
    if (defect == NULL && message->header_count > 0) {
        json = malloc(sizeof *json);
        if (json == NULL)
            return report_no_memory(error);
        defect = write_headers(json, message->headers, message->header_count);
        row.headers = (Bytes){json->text, json->length};
    }
    OutboxStatus status = defect != NULL ? report(error, OUTBOX_INVALID, defect) : insert(db, &row, error);
    free(json);
    return status;
}
