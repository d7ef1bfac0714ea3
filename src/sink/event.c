#include "sink/event.h"

#include <string.h>
#include <time.h>

#define LAST_TIME_US (INT64_C(253402300800) * SECOND - 1) /* RFC 3339 ends with the year 9999 */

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
    int64_t time_us = CLAMP(message->origin.created_at_us, 0, LAST_TIME_US);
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
