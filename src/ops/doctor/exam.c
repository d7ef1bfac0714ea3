#include "ops/doctor/exam.h"

#include <string.h>

#include "core/text.h"
#include "core/timestamp.h"
#include "ops/databases.h"

#define TEXT_MAX_BYTES (2 * KIB)
#define NAMES_SHOWN 10
#define HINT "\nhint: "

const char *const VERDICT_NAMES[VERDICTS] = {"pass", "not_checked", "warn", "fail"};

static void set_line(Result *finding, const char *key, const char *text)
{
    g_autofree char *clean = text != NULL ? text_clean(text, strlen(text), TEXT_MAX_BYTES) : NULL;
    result_set_text(finding, key, clean);
}

bool exam_find(Exam *exam, Verdict verdict, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *evidence = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    Result *finding = result_add_object(exam->findings);
    json_object_object_add(finding, "line", exam->group->line > 0 ? json_object_new_int(exam->group->line) : NULL);
    result_set_text(finding, "group", exam->group->name);
    result_set_text(finding, "check", exam->check->name);
    result_set_text(finding, "title", exam->check->title);
    result_set_text(finding, "status", VERDICT_NAMES[verdict]);
    result_set_text(finding, "database", exam->database != NULL ? exam->database->name : NULL);
    result_set_text(finding, "route", exam->route != NULL ? exam->route->name : NULL);
    result_set_text(finding, "subject", exam->subject);
    set_line(finding, "evidence", evidence);
    set_line(finding, "fix", verdict != VERDICT_PASS ? fix : NULL);
    exam->last = verdict;
    return true;
}

bool exam_find_error(Exam *exam, Verdict verdict, const char *fix, const GError *error)
{
    const char *hint = strstr(error->message, HINT);
    return exam_find(exam, verdict, hint != NULL ? hint + strlen(HINT) : fix, "%.*s",
                     (int)strcspn(error->message, "\n"), error->message);
}

bool exam_judge_error(Exam *exam, const char *fix, const GError *error)
{
    bool unseen =
        error->domain == DB_ERROR &&
        (error->code == DB_ERROR_REFUSED || error->code == DB_ERROR_UNAVAILABLE || error->code == DB_ERROR_CONFLICT);
    return exam_find_error(exam, unseen ? VERDICT_NOT_CHECKED : VERDICT_FAIL, fix, error);
}

char *exam_list(const GPtrArray *names)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, NAMES_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", (const char *)names->pdata[i]);
    if (names->len > NAMES_SHOWN)
        g_string_append_printf(text, " and %u more", names->len - NAMES_SHOWN);
    return g_string_free(text, false);
}

char *exam_duration(int64_t duration_us)
{
    return duration_us == NEVER ? g_strdup("forever") : duration_format(duration_us);
}

Db *exam_open_for_users(const Exam *exam, GError **error)
{
    Db *db = databases_open(exam->database, DB_OPEN_FOR_USERS, error);
    if (db != NULL)
        db_set_timeout(db, EXAM_TIMEOUT_US);
    return db;
}
