/* Makes outside text safe to store, log and show. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/encoding.h"

#define LETTERS_AND_DIGITS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

/* True for 1 to max_bytes of those characters. */
bool text_consists_of(const char *text, const char *characters, size_t max_bytes);

/* True for a character that moves a terminal's cursor, breaks a line or reverses the text after it. */
bool text_disturbs_display(uint32_t character);

/* One line of valid UTF-8, at most max_bytes long: control and direction characters become spaces. Free with g_free. */
char *text_clean(const char *text, size_t length, size_t max_bytes);

void text_append_hex(GString *text, const void *bytes, size_t length);
