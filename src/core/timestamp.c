#include "core/timestamp.h"

#include <glib.h>
#include <string.h>

/* Largest first. There is no "M", which is a month to some and a minute to others. */
static const struct {
    int64_t length_us;
    const char *names[6];
} UNITS[] = {
    {DAY, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hour", "hours"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MILLISECOND, {"ms"}},
};

/* Returns 0 if there is none. */
static int64_t take_unit(const char **text)
{
    size_t length = strspn(*text, G_CSET_a_2_z);
    g_autofree char *name = g_strndup(*text, length);
    *text += length;
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (g_strv_contains(UNITS[i].names, name))
            return UNITS[i].length_us;
    }
    return 0;
}

static bool take_term(const char **text, double *term_us)
{
    size_t length = strspn(*text, G_CSET_DIGITS ".");
    g_autofree char *digits = g_strndup(*text, length);
    char *end = NULL;
    double amount = g_ascii_strtod(digits, &end);
    *text += length + strspn(*text + length, " ");
    int64_t unit_us = take_unit(text);
    *text += strspn(*text, " ");
    *term_us = amount * (double)unit_us;
    return length > 0 && *end == '\0' && unit_us > 0;
}

bool duration_parse(const char *text, int64_t *duration_us)
{
    *duration_us = 0;
    if (strcmp(text, "0") == 0)
        return true;
    do {
        double term_us = 0;
        if (!take_term(&text, &term_us) || term_us > (double)(DURATION_MAX_US - *duration_us))
            return false;
        *duration_us += (int64_t)(term_us + 0.5);
    } while (*text != '\0');
    return true;
}

char *duration_format(int64_t duration_us)
{
    if (duration_us < MILLISECOND)
        return g_strdup("0s");
    size_t unit = 0;
    while (duration_us < UNITS[unit].length_us)
        unit++;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT "%s", duration_us / UNITS[unit].length_us, UNITS[unit].names[0]);
    if (duration_us >= MINUTE) {
        int64_t rest = duration_us % UNITS[unit].length_us / UNITS[unit + 1].length_us;
        if (rest > 0)
            g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", rest, UNITS[unit + 1].names[0]);
    }
    return g_string_free(text, false);
}

static bool time_is_in_range(int64_t time_us)
{
    return time_us > 0 && time_us < YEAR_10000_US;
}

bool timestamp_parse(const char *text, int64_t *time_us)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    if (time == NULL)
        return false;
    *time_us = g_date_time_to_unix(time) * SECOND + g_date_time_get_microsecond(time);
    return time_is_in_range(*time_us);
}

bool timestamp_parse_from(const char *text, int64_t now_us, int64_t *time_us)
{
    if (text[0] != '+' && text[0] != '-')
        return timestamp_parse(text, time_us);
    int64_t duration_us = 0;
    if (!duration_parse(text + 1, &duration_us))
        return false;
    *time_us = text[0] == '+' ? now_us + duration_us : now_us - duration_us;
    return time_is_in_range(*time_us);
}

char *timestamp_format(int64_t time_us)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(time_us / SECOND);
    g_autoptr(GDateTime) time = second != NULL ? g_date_time_add(second, time_us % SECOND) : NULL;
    return time != NULL ? g_date_time_format_iso8601(time) : NULL;
}
