#include "core/base64.h"

#include <string.h>

#include "core/encoding.h"

GBytes *base64_decode(const char *text)
{
    g_autofree unsigned char *bytes = g_malloc(BASE64_ROOM(strlen(text)));
    size_t length = 0;
    return base64_read(text, bytes, &length) ? g_bytes_new_take(g_steal_pointer(&bytes), length) : NULL;
}
