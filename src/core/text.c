#include "core/text.h"

#include <string.h>

bool text_consists_of(const char *text, const char *characters, size_t max_bytes)
{
    size_t length = strspn(text, characters);
    return length > 0 && length <= max_bytes && text[length] == '\0';
}

bool text_disturbs_display(uint32_t character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_clean(const char *text, size_t length, size_t max_bytes)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)MIN(length, max_bytes + 4));
    GString *clean = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar character = text_disturbs_display(g_utf8_get_char(at)) ? ' ' : g_utf8_get_char(at);
        if (clean->len + (size_t)g_unichar_to_utf8(character, NULL) > max_bytes)
            break;
        g_string_append_unichar(clean, character);
    }
    return g_string_free(clean, false);
}

void text_append_hex(GString *text, const void *bytes, size_t length)
{
    for (const uint8_t *byte = bytes; length > 0; byte++, length--) {
        g_string_append_c(text, "0123456789abcdef"[*byte >> 4]);
        g_string_append_c(text, "0123456789abcdef"[*byte & 15]);
    }
}
