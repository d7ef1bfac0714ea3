/* Header lines and values. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends one line. Name (in lower case) and value must be valid (core/message.h); spaces around the value are dropped.
 */
void http_add_header(GString *lines, const char *name, const char *value);

/* Whether two names in lower case look alike to a service: many read '_' as '-'. */
bool http_header_is(const char *name, const char *other);

typedef struct {
    char text[21];
} HttpNumber;

/* In decimal, at a fraction of printf's cost. */
HttpNumber http_number(uint64_t number);

/* The wait that a Retry-After value asks for, at most RETRY_AFTER_MAX_US; 0 if it is unreadable or past. */
int64_t http_retry_after_us(const char *value, int64_t now_us);
