#include "core/encoding.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdint.h>
#include <string.h>

/* 0 unless a whole character beyond ASCII starts here, in its shortest form. */
static size_t character_length(const unsigned char *text, size_t available)
{
    static const uint32_t LEAST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > available)
        return 0;
    uint32_t character = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    return character >= LEAST[length] && character <= 0x10ffff && !surrogate ? length : 0;
}

bool text_is_utf8(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0, step = 0; i < length; i += step) {
        step = bytes[i] < 0x80 ? bytes[i] != 0 : character_length(bytes + i, length - i);
        if (step == 0)
            return false;
    }
    return true;
}

bool text_is_plain(const char *text, size_t length)
{
    bool ascii = true;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte == 0x7f)
            return false;
        ascii &= byte < 0x80;
    }
    return ascii || text_is_utf8(text, length);
}

/* OpenSSL's decoder alone would take spaces and misplaced padding, and only whole groups of four. */
bool base64_read(const char *text, unsigned char *bytes, size_t *length)
{
    size_t digits = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t odd = digits % 4;
    const char *padding = &"==="[3 - (4 - odd) % 4];
    if (odd == 1 || digits > INT_MAX || (text[digits] != '\0' && strcmp(text + digits, padding) != 0))
        return false;
    unsigned char last[] = "AAAA";
    memcpy(last, text + digits - odd, odd);
    EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)(digits - odd));
    EVP_DecodeBlock(bytes + digits / 4 * 3, last, 4);
    *length = digits * 3 / 4;
    return true;
}
