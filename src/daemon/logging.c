#include "daemon/logging.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/log_limit.h"
#include "core/text.h"
#include "ops/result.h"

#define LINE_MAX_BYTES 2000

static GMutex lock;
static LogLimit limit; /* under the lock */
static atomic_bool holds_lines;
static _Atomic LogFormat format;

static const char *level_name(GLogLevelFlags level)
{
    if ((level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)) != 0)
        return "error";
    if ((level & G_LOG_LEVEL_DEBUG) != 0)
        return "debug";
    return (level & G_LOG_LEVEL_WARNING) != 0 ? "warning" : "info";
}

static void write_json(const char *time, const LogLine *line)
{
    g_autoptr(Result) object = json_object_new_object();
    result_set_text(object, "time", time);
    result_set_text(object, "level", level_name(line->level));
    result_set_text(object, "message", line->text);
    LogSubject subject = log_subject(line->text);
    if (subject.noun != NULL)
        json_object_object_add(object, subject.noun,
                               json_object_new_string_len(subject.name, (int)subject.name_length));
    if (line->left_out > 0)
        result_set_int(object, "left_out", line->left_out);
    (void)fprintf(stderr, "%s\n", json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
}

static void write_line(const LogLine *line)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(line->at_us / SECOND);
    g_autofree char *date = g_date_time_format(second, "%FT%T");
    g_autofree char *time = g_strdup_printf("%s.%03" PRId64 "Z", date, line->at_us % SECOND / MILLISECOND);
    const char *level = level_name(line->level);
    if (format == LOG_FORMAT_JSON)
        write_json(time, line);
    else if (line->left_out > 0)
        (void)fprintf(stderr, "%s %s: %s (%" PRId64 " like it left out)\n", time, level, line->text, line->left_out);
    else
        (void)fprintf(stderr, "%s %s: %s\n", time, level, line->text);
}

static void release(int64_t now_us)
{
    log_limit_release(&limit, now_us, write_line);
    if (limit.kinds == NULL)
        holds_lines = false;
}

static void take_line(const char *domain, GLogLevelFlags level, const char *message, G_GNUC_UNUSED void *data)
{
    if (g_log_writer_default_would_drop(level, domain))
        return;
    g_autofree char *text = text_clean(message, strlen(message), LINE_MAX_BYTES);
    LogLine line = {g_get_real_time(), level, text};
    /* Faults and recoveries name their subject before a colon. A reload or a stop does not, and was asked for. */
    bool may_flood = (level & G_LOG_LEVEL_WARNING) != 0 || ((level & G_LOG_LEVEL_MESSAGE) != 0 && strstr(text, ": "));
    if (!may_flood) {
        write_line(&line);
        return;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    int64_t now_us = g_get_monotonic_time();
    release(now_us);
    if (log_limit_admit(&limit, &line, now_us))
        write_line(&line);
    else
        holds_lines = true;
}

void logging_start(void)
{
    g_log_set_default_handler(take_line, NULL);
}

void logging_set_format(LogFormat new_format)
{
    format = new_format;
}

void logging_tick(int64_t now_us)
{
    if (!holds_lines)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    release(now_us);
}

void logging_flush(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    release(NEVER);
}

bool logging_take_error(const GError *error)
{
    if (format != LOG_FORMAT_JSON)
        return false;
    g_autofree char *text = text_clean(error->message, strlen(error->message), LINE_MAX_BYTES);
    write_line(&(LogLine){g_get_real_time(), G_LOG_LEVEL_ERROR, text});
    return true;
}
