/* Makes outside text safe to store, log and show. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/encoding.h"

/* True for a character that moves a terminal's cursor, breaks a line or reverses the text after it. */
bool text_disturbs_display(uint32_t character);

/* One line of valid UTF-8, at most max_bytes long: control and direction characters become spaces. Free with g_free. */
char *text_clean(const char *text, size_t length, size_t max_bytes);

void text_append_hex(GString *text, const void *bytes, size_t length);
