#include "sink/http/batch.h"

#include <openssl/evp.h>
#include <string.h>

#include "core/json_syntax.h"
#include "http/headers.h"
#include "sink/event.h"

#define LARGEST_COPIED_BYTES (64 * KIB)
#define ID_DIGITS 32

static void append_member(GString *text, const char *name, const char *value)
{
    if (value == NULL)
        return;
    if (text->str[text->len - 1] != '{')
        g_string_append_c(text, ',');
    json_append_string(text, name);
    g_string_append_c(text, ':');
    json_append_string(text, value);
}

/* An attribute cannot be an object, so the headers that have none of their own go as JSON text in one. */
static void append_headers(GString *text, const Format *format, const Message *message)
{
    if (message->headers == NULL)
        return;
    append_member(text, "traceparent", message_header(message, "traceparent"));
    append_member(text, "tracestate", message_header(message, "tracestate"));
    g_autoptr(GString) others = g_string_new("{");
    for (char **header = message->headers; *header != NULL; header += 2) {
        if (strcmp(header[0], "traceparent") != 0 && strcmp(header[0], "tracestate") != 0 &&
            format_passes_header(format, header[0]))
            append_member(others, header[0], header[1]);
    }
    if (others->len > 1)
        append_member(text, "headers", g_string_append(others, "}")->str);
}

static bool is_json_type(const char *content_type)
{
    size_t length = strcspn(content_type, "; ");
    const char *end = content_type + length;
    return length > 5 &&
           (g_ascii_strncasecmp(end - 5, "/json", 5) == 0 || g_ascii_strncasecmp(end - 5, "+json", 5) == 0);
}

static void append_base64(GString *text, Bytes bytes)
{
    size_t start = text->len;
    g_string_set_size(text, start + (bytes.length + 2) / 3 * 4);
    EVP_EncodeBlock((unsigned char *)text->str + start, (const unsigned char *)bytes.data, (int)bytes.length);
}

/* Returns true if the payload belongs at the end of the text, and is too large to be copied there. */
static bool append_event(GString *text, const Format *format, const Message *message)
{
    const char *content_type = format_content_type(format, message);
    g_string_append(text, "{\"specversion\":\"1.0\",\"id\":\"");
    g_string_append(text, message->id);
    g_string_append(text, "\",\"source\":\"");
    event_append_source(text, message);
    g_string_append(text, "\",\"time\":\"");
    event_append_time(text, message);
    g_string_append(text, "\",\"idempotencykey\":\"");
    event_append_idempotency_key(text, message);
    g_string_append_c(text, '"');
    append_member(text, "type", message->topic);
    append_member(text, "subject", message->key);
    append_member(text, "datacontenttype", content_type);
    append_headers(text, format, message);

    if (!is_json_type(content_type) || !json_is_one_value(message->payload)) {
        g_string_append(text, ",\"data_base64\":\"");
        append_base64(text, message->payload);
        g_string_append_c(text, '"');
        return false;
    }
    g_string_append(text, ",\"data\":");
    if (message->payload.length > LARGEST_COPIED_BYTES)
        return true;
    g_string_append_len(text, message->payload.data, (gssize)message->payload.length);
    return false;
}

static void write_body(Batch *batch, const Format *format, Message *const *messages, size_t count)
{
    /* The text moves as it grows, so its pieces get their addresses at the end. */
    size_t piece_start = 0;
    for (size_t i = 0; i < count; i++) {
        g_string_append_c(batch->text, i == 0 ? '[' : ',');
        if (append_event(batch->text, format, messages[i])) {
            Bytes pieces[] = {{NULL, batch->text->len - piece_start}, messages[i]->payload};
            g_array_append_vals(batch->pieces, pieces, G_N_ELEMENTS(pieces));
            piece_start = batch->text->len;
        }
        g_string_append_c(batch->text, '}');
    }
    g_string_append_c(batch->text, ']');
    Bytes last = {NULL, batch->text->len - piece_start};
    g_array_append_val(batch->pieces, last);

    const char *next = batch->text->str;
    for (unsigned i = 0; i < batch->pieces->len; i += 2) {
        Bytes *piece = &g_array_index(batch->pieces, Bytes, i);
        piece->data = next;
        next += piece->length;
    }
}

static char *make_id(Message *const *messages, size_t count)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < count; i++)
        g_checksum_update(checksum, (const unsigned char *)messages[i]->id, MESSAGE_ID_LENGTH);
    return g_strdup_printf("batch_%.*s", ID_DIGITS, g_checksum_get_string(checksum));
}

Batch *batch_new(const Format *format, Message *const *messages, size_t count, GString *lines)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){make_id(messages, count), g_array_new(false, false, sizeof(Bytes)), g_string_new(NULL)};
    write_body(batch, format, messages, count);
    http_add_header(lines, "content-type", "application/cloudevents-batch+json; charset=utf-8");
    g_string_append_printf(lines, "idempotency-key: \"%s\"\r\n", batch->id);
    return batch;
}

void batch_free(Batch *batch)
{
    g_free(batch->id);
    g_array_unref(batch->pieces);
    g_string_free(batch->text, true);
    g_free(batch);
}
