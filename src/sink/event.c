#include "sink/event.h"

#include <string.h>
#include <time.h>

const char *event_default_content_type(const Message *message)
{
    return message->binary ? "application/octet-stream" : "application/json";
}

/* These run for every message, where printf would cost more than the rest of the request's text. */
static void write_digits(char *at, unsigned width, uint64_t number, unsigned base)
{
    for (; width > 0; number /= base)
        at[--width] = "0123456789abcdef"[number % base];
}

void event_append_source(GString *text, const Message *message)
{
    g_string_append(text, "urn:outboxd:0000000000000000");
    write_digits(text->str + text->len - 16, 16, (uint64_t)message->installation, 16);
}

void event_append_time(GString *text, const Message *message)
{
    int64_t time_us = CLAMP(message->origin.created_at_us, 0, YEAR_10000_US - 1);
    time_t seconds = time_us / SECOND;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    char time[] = "YYYY-MM-DDThh:mm:ss.uuuuuuZ";
    write_digits(time, 4, (uint64_t)parts.tm_year + 1900, 10);
    write_digits(time + 5, 2, (uint64_t)parts.tm_mon + 1, 10);
    write_digits(time + 8, 2, (uint64_t)parts.tm_mday, 10);
    write_digits(time + 11, 2, (uint64_t)parts.tm_hour, 10);
    write_digits(time + 14, 2, (uint64_t)parts.tm_min, 10);
    write_digits(time + 17, 2, (uint64_t)parts.tm_sec, 10);
    write_digits(time + 20, 6, (uint64_t)(time_us % SECOND), 10);
    g_string_append(text, time);
}

static void append_escaped(GString *text, const char *value, const char *also)
{
    for (; *value != '\0'; value++) {
        unsigned char byte = (unsigned char)*value;
        if (g_ascii_isalnum(byte) || (g_ascii_isgraph(byte) && byte != '"' && byte != '%' && !strchr(also, byte))) {
            g_string_append_c(text, *value);
        } else {
            char escape[] = {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
            g_string_append_len(text, escape, sizeof escape);
        }
    }
}

void event_append_escaped(GString *text, const char *value)
{
    append_escaped(text, value, "");
}

/* The first colon ends the topic, and an id has none, so no two messages are confused. */
void event_append_idempotency_key(GString *text, const Message *message)
{
    if (message->idempotency_key == NULL) {
        g_string_append(text, message->id);
        return;
    }
    append_escaped(text, message->topic, "\\:");
    g_string_append_c(text, ':');
    append_escaped(text, message->idempotency_key, "\\");
}

char *event_business_key(const char *idempotency_key, const char *topic)
{
    const char *colon = strchr(idempotency_key, ':');
    g_autofree char *key = colon != NULL && colon[1] != '\0' ? g_uri_unescape_string(colon + 1, NULL) : NULL;
    if (key == NULL)
        return NULL;
    g_autoptr(GString) written = g_string_new(NULL);
    event_append_idempotency_key(written, &(Message){.topic = topic, .idempotency_key = key});
    return strcmp(written->str, idempotency_key) == 0 ? g_steal_pointer(&key) : NULL;
}

static void visit_own_headers(const Message *message, const char *prefix, GString *scratch, EventVisit visit,
                              void *data)
{
    for (char **header = message->headers; header != NULL && *header != NULL; header += 2) {
        const char *name = header[0];
        bool has_prefix = g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0;
        if (has_prefix || g_str_has_prefix(name, "ce-")) {
            g_string_assign(scratch, "ce-");
            g_string_append(scratch, name + strlen(has_prefix ? prefix : "ce-"));
            if (!header_is_reserved(scratch->str))
                visit(g_string_prepend(g_string_erase(scratch, 0, strlen("ce-")), prefix)->str, header[1], data);
        } else if (strcmp(name, "content-type") != 0 && strcmp(name, "idempotency-key") != 0) {
            visit(name, header[1], data);
        }
    }
}

void event_visit_headers(const Message *message, const char *prefix, GString *scratch, EventVisit visit, void *data)
{
    event_append_source(g_string_truncate(scratch, 0), message);
    size_t time_at = g_string_append_c(scratch, '\0')->len;
    event_append_time(scratch, message);
    const char *const attributes[][2] = {
        {"specversion", "1.0"},   {"id", message->id},       {"source", scratch->str},
        {"type", message->topic}, {"subject", message->key}, {"time", scratch->str + time_at},
    };
    char name[32];
    size_t prefix_length = g_strlcpy(name, prefix, sizeof name / 2);
    g_assert(prefix_length < sizeof name / 2);
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        memcpy(name + prefix_length, attributes[i][0], strlen(attributes[i][0]) + 1);
        if (attributes[i][1] != NULL)
            visit(name, attributes[i][1], data);
    }
    const char *type = message_header(message, "content-type");
    visit("content-type", type != NULL && type[0] != '\0' ? type : event_default_content_type(message), data);
    event_append_idempotency_key(g_string_truncate(scratch, 0), message);
    visit("idempotency-key", scratch->str, data);
    visit_own_headers(message, prefix, scratch, visit, data);
}
