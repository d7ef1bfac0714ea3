#include "core/base64.h"

#include <string.h>

GBytes *base64_decode(const char *text)
{
    size_t digits = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    const char *padding = &"==="[3 - (4 - digits % 4) % 4];
    if (digits % 4 == 1 || (text[digits] != '\0' && strcmp(text + digits, padding) != 0))
        return NULL;
    unsigned char *bytes = g_malloc(digits / 4 * 3 + 3);
    int state = 0;
    unsigned saved = 0;
    size_t length = g_base64_decode_step(text, digits, bytes, &state, &saved);
    length += g_base64_decode_step(padding, strlen(padding), bytes + length, &state, &saved);
    return g_bytes_new_take(bytes, length);
}
