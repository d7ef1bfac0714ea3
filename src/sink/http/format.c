#include "sink/http/format.h"

#include "http/headers.h"
#include "sink/event.h"

const char *format_content_type(const Format *format, const Message *message)
{
    const char *type = format->content_type != NULL ? format->content_type : message_header(message, "content-type");
    return type != NULL && type[0] != '\0' ? type : event_default_content_type(message);
}

bool format_passes_header(const Format *format, const char *name)
{
    return !http_header_is(name, "content-type") && !http_target_owns_header(format->target, name);
}

void format_add_headers(const Format *format, const Message *message, GString *lines)
{
    http_add_header(lines, "content-type", format_content_type(format, message));
    http_add_header(lines, "ce-id", message->id);
    g_string_append(lines, "ce-specversion: 1.0\r\nce-source: ");
    event_append_source(lines, message);
    g_string_append(lines, "\r\nce-type: ");
    event_append_escaped(lines, message->topic);
    if (message->key != NULL) {
        g_string_append(lines, "\r\nce-subject: ");
        event_append_escaped(lines, message->key);
    }
    g_string_append(lines, "\r\nce-time: ");
    event_append_time(lines, message);
    g_string_append(lines, "\r\nidempotency-key: \"");
    event_append_idempotency_key(lines, message);
    g_string_append(lines, "\"\r\n");

    for (char **header = message->headers; header != NULL && *header != NULL; header += 2) {
        if (format_passes_header(format, header[0]))
            http_add_header(lines, header[0], header[1]);
    }
}
