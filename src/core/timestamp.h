/* Times and durations as people write and read them. Free text with g_free. */
#pragma once

#include <stdbool.h>

#include "core/units.h"

#define DURATION_MAX_US (36500 * DAY)

/* For hints. */
#define DURATION_EXAMPLES "500ms, 15s, 10m, 1h30m or 7d"
#define TIMESTAMP_EXAMPLES "2030-01-31T09:00:00Z or 2030-01-31T17:00:00+08:00"

/* Numbers with units, such as "1h30m" or "1.5 seconds", up to DURATION_MAX_US. Only "0" needs no unit. */
bool duration_parse(const char *text, int64_t *duration_us);

/* The two largest units, rounded down: "250ms", "42s", "3m20s", "2d". */
char *duration_format(int64_t duration_us);

/* An ISO 8601 time after the start of 1970. It must name its zone: any guess would be hours off for somebody. */
bool timestamp_parse(const char *text, int64_t *time_us);

/* The same, or a signed duration from now, such as "+10m" or "-2h". */
bool timestamp_parse_from(const char *text, int64_t now_us, int64_t *time_us);

/* ISO 8601 in UTC, with microseconds unless they are zero. NULL outside the years 1 to 9999. */
char *timestamp_format(int64_t time_us);
