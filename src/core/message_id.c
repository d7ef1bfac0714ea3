#include "core/message_id.h"

#include <glib.h>

/*
 * High half: milliseconds (48 bits), version (4), microseconds (10), top of the row id (2).
 * Low half: variant (2), the rest of the row id XOR the installation (62).
 */
#define VERSION_7 UINT64_C(0x7000)
#define VARIANT (UINT64_C(2) << 62)
#define LOW_62_BITS ((UINT64_C(1) << 62) - 1)

void message_id_format(int64_t installation, MessageOrigin origin, char id[MESSAGE_ID_LENGTH + 1])
{
    uint64_t time_us = (uint64_t)origin.created_at_us;
    uint64_t row_id = (uint64_t)origin.row_id;
    uint64_t halves[2] = {
        (time_us / 1000) << 16 | VERSION_7 | (time_us % 1000) << 2 | row_id >> 62,
        VARIANT | ((row_id ^ (uint64_t)installation) & LOW_62_BITS),
    };
    for (unsigned digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *id++ = '-';
        *id++ = "0123456789abcdef"[halves[digit / 16] >> (60 - 4 * (digit % 16)) & 15];
    }
    *id = '\0';
}

bool message_id_parse(int64_t installation, const char *id, MessageOrigin *origin)
{
    if (!g_uuid_string_is_valid(id))
        return false;
    uint64_t halves[2] = {0, 0};
    unsigned digit = 0;
    for (const char *at = id; *at != '\0'; at++) {
        if (*at != '-') {
            halves[digit / 16] = halves[digit / 16] << 4 | (uint64_t)g_ascii_xdigit_value(*at);
            digit++;
        }
    }
    origin->created_at_us = (int64_t)((halves[0] >> 16) * 1000 + (halves[0] >> 2 & 1023));
    origin->row_id = (int64_t)(halves[0] << 62 | ((halves[1] ^ (uint64_t)installation) & LOW_62_BITS));

    char canonical[MESSAGE_ID_LENGTH + 1];
    message_id_format(installation, *origin, canonical);
    return g_ascii_strcasecmp(canonical, id) == 0;
}
