#include "feed/record.h"

#include <string.h>

#include "core/encoding.h"
#include "core/json_syntax.h"
#include "core/topic.h"
#include "sink/event.h"

#define FALLBACK_TOPIC "feed"
#define ENCODED_HEADER "outbox-encoded"

typedef struct {
    bool ascii_only;
    GStringChunk *chunk;
    GString *json;    /* the members of the headers' object */
    GString *encoded; /* what has no other place, as in a URL's query */
} Conversion;

static Bytes keep(GStringChunk *chunk, Bytes bytes)
{
    if (bytes.data != NULL)
        bytes.data = g_string_chunk_insert_len(chunk, bytes.data, (gssize)bytes.length);
    return bytes;
}

Record record_copy(const Record *record, GStringChunk *chunk)
{
    RecordHeader *headers = g_new(RecordHeader, record->header_count);
    for (size_t i = 0; i < record->header_count; i++) {
        const RecordHeader *header = &record->headers[i];
        headers[i] = (RecordHeader){keep(chunk, header->name.data != NULL ? header->name : text_bytes("")),
                                    keep(chunk, header->value)};
    }
    return (Record){g_string_chunk_insert(chunk, record->source),
                    keep(chunk, record->topic),
                    keep(chunk, record->key),
                    keep(chunk, record->idempotency_key),
                    keep(chunk, record->payload),
                    headers,
                    record->header_count};
}

size_t record_bytes(const Record *record)
{
    size_t bytes = record->topic.length + record->key.length + record->idempotency_key.length + record->payload.length;
    for (size_t i = 0; i < record->header_count; i++)
        bytes += sizeof(RecordHeader) + record->headers[i].name.length + record->headers[i].value.length;
    return bytes;
}

static bool is_storable(const Conversion *conversion, Bytes text)
{
    return !conversion->ascii_only || g_str_is_ascii(text.data);
}

static bool is_plain(const Conversion *conversion, Bytes text)
{
    return text.data != NULL && text_is_plain(text.data, text.length) && is_storable(conversion, text);
}

static void append_percent_encoded(GString *text, Bytes bytes)
{
    g_autofree char *encoded = g_uri_escape_bytes((const guint8 *)bytes.data, bytes.length, NULL);
    g_string_append(text, encoded);
}

static void add_encoded(Conversion *conversion, Bytes name, Bytes value)
{
    if (conversion->encoded->len > 0)
        g_string_append_c(conversion->encoded, '&');
    append_percent_encoded(conversion->encoded, name);
    if (value.data != NULL) {
        g_string_append_c(conversion->encoded, '=');
        append_percent_encoded(conversion->encoded, value);
    }
}

static void add_member(GString *json, const char *name, const char *value)
{
    g_string_append_c(json, json->len > 0 ? ',' : '{');
    json_append_string(json, name);
    g_string_append_c(json, ':');
    json_append_string(json, value);
}

static bool is_named(const RecordHeader *header, const char *name)
{
    return header->name.length == strlen(name) && g_ascii_strcasecmp(header->name.data, name) == 0;
}

/* As in Kafka's clients, the last header of a name counts. */
static const RecordHeader *last_named(const Record *record, const char *name)
{
    for (size_t i = record->header_count; i-- > 0;) {
        if (is_named(&record->headers[i], name))
            return &record->headers[i];
    }
    return NULL;
}

static void add_headers(Conversion *conversion, const Record *record)
{
    for (size_t i = 0; i < record->header_count; i++) {
        const RecordHeader *header = &record->headers[i];
        const char *name = header->name.data;
        /* Past the limit the row is dead in any case, and the search for repeats would take long. */
        bool fits = conversion->json->len + conversion->encoded->len <= MESSAGE_MAX_HEADERS_BYTES &&
                    header_name_is_valid(name) && is_plain(conversion, header->value) &&
                    last_named(record, name) == header && !is_named(header, ENCODED_HEADER);
        if (fits)
            add_member(conversion->json, name, header->value.data);
        else
            add_encoded(conversion, header->name, header->value);
    }
}

static Bytes key_column(Conversion *conversion, const char *column, Bytes key)
{
    if (key.length == 0)
        return (Bytes){0};
    if (key.length <= MESSAGE_MAX_KEY_BYTES && is_plain(conversion, key))
        return key;
    add_encoded(conversion, text_bytes(column), key);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)key.data, key.length);
    g_autofree char *text = g_strconcat("sha256:", digest, NULL);
    return keep(conversion->chunk, text_bytes(text));
}

static bool is_topic(const Conversion *conversion, Bytes topic)
{
    return topic.data != NULL && topic_is_valid(topic.data, topic.length) && is_storable(conversion, topic);
}

static Bytes topic_column(Conversion *conversion, const Record *record)
{
    if (is_topic(conversion, record->topic))
        return record->topic;
    if (record->topic.length > 0)
        add_encoded(conversion, text_bytes(":topic"), record->topic);
    return text_bytes(is_topic(conversion, text_bytes(record->source)) ? record->source : FALLBACK_TOPIC);
}

/* A sink wrote the topic before a business key. Without it, the message has the idempotency key that it began with. */
static Bytes idempotency_key_of(Conversion *conversion, const Record *record, const char *topic)
{
    const RecordHeader *header = last_named(record, "idempotency-key");
    if (header == NULL || header->value.length == 0)
        return record->idempotency_key;
    g_autofree char *key = is_plain(conversion, header->value) ? event_business_key(header->value.data, topic) : NULL;
    return key != NULL ? keep(conversion->chunk, text_bytes(key)) : header->value;
}

MessageRow record_to_row(const Record *record, bool ascii_only, GStringChunk *chunk)
{
    g_autoptr(GString) json = g_string_sized_new(KIB / 2);
    g_autoptr(GString) encoded = g_string_new(NULL);
    Conversion conversion = {ascii_only, chunk, json, encoded};
    MessageRow row = {.topic = topic_column(&conversion, record)};
    row.key = key_column(&conversion, ":key", record->key);
    row.idempotency_key =
        key_column(&conversion, ":idempotency-key", idempotency_key_of(&conversion, record, row.topic.data));

    Bytes payload = record->payload;
    if (payload.data == NULL)
        add_member(json, EVENT_TOMBSTONE_HEADER, "true");
    else if (text_is_utf8(payload.data, payload.length) && is_storable(&conversion, payload))
        row.payload = payload;
    else
        row.payload_bytes = payload;

    add_headers(&conversion, record);
    if (encoded->len > 0)
        add_member(json, ENCODED_HEADER, encoded->str);
    if (json->len > 0) {
        g_string_append_c(json, '}');
        row.headers = keep(chunk, (Bytes){json->str, json->len});
    }
    return row;
}
