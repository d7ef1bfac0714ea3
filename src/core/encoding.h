/* UTF-8 and base64. liboutbox shares this file, so it uses no GLib. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* True for valid UTF-8 with no NUL. */
bool text_is_utf8(const char *text, size_t length);

/* True for valid UTF-8 with no control character. */
bool text_is_plain(const char *text, size_t length);

#define BASE64_ROOM(text_length) ((text_length) / 4 * 3 + 3)

/* False unless the text is base64, padded or not. bytes has BASE64_ROOM(strlen(text)). */
bool base64_read(const char *text, unsigned char *bytes, size_t *length);
