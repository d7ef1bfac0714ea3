/* Times and durations: what is read can be written, and read again. */
#include "core/timestamp.h"
#include "fuzz.h"

#define NOW_US (20000 * DAY)

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    int64_t read_us = 0;
    int64_t again_us = 0;
    if (duration_parse(text, &read_us)) {
        g_autofree char *written = duration_format(read_us);
        g_assert(read_us >= 0 && read_us <= DURATION_MAX_US);
        g_assert(duration_parse(written, &again_us) && again_us <= read_us);
    }
    if (timestamp_parse(text, &read_us)) {
        g_autofree char *written = timestamp_format(read_us);
        g_assert(written != NULL && timestamp_parse(written, &again_us) && again_us == read_us);
    }
    if (timestamp_parse_from(text, NOW_US, &read_us))
        g_assert(read_us >= 0);
}
