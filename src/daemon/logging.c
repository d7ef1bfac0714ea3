#include "daemon/logging.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "core/text.h"

#define LINE_MAX_BYTES 2000

static const char *level_name(GLogLevelFlags level)
{
    if ((level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)) != 0)
        return "error";
    return (level & G_LOG_LEVEL_WARNING) != 0 ? "warning" : "info";
}

static void write_line(const char *domain, GLogLevelFlags level, const char *message, G_GNUC_UNUSED void *data)
{
    if (g_log_writer_default_would_drop(level, domain))
        return;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%f");
    g_autofree char *line = text_clean(message, strlen(message), LINE_MAX_BYTES);
    (void)fprintf(stderr, "%.23sZ %s: %s\n", time, level_name(level), line);
}

void logging_start(void)
{
    g_log_set_default_handler(write_line, NULL);
}
