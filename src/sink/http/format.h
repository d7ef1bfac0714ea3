/* Messages as HTTP requests: CloudEvents in binary mode, or in batches. */
#pragma once

#include "core/message.h"
#include "http/target.h"

/* What a route says about the form of its requests. */
typedef struct {
    const HttpTarget *target;
    const char *content_type; /* of every payload, or NULL */
} Format;

const char *format_content_type(const Format *format, const Message *message);

/* Whether a header of the message's own is passed on as it is. */
bool format_passes_header(const Format *format, const char *name);

/* Appends the header lines of binary mode, whose body is the payload. */
void format_add_headers(const Format *format, const Message *message, GString *lines);
