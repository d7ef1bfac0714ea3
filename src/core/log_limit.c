#include "core/log_limit.h"

#include <string.h>

typedef struct {
    int64_t count;
    int64_t serial;
    LogLine held;
} Kind;

static void kind_free(void *kind)
{
    g_free(((Kind *)kind)->held.text);
    g_free(kind);
}

LogSubject log_subject(const char *text)
{
    static const LogSubject SUBJECTS[] = {
        {"channel", true}, {"database", true}, {"feed", true}, {"route", true}, {"transaction", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(SUBJECTS); i++) {
        LogSubject subject = SUBJECTS[i];
        if (!g_str_has_prefix(text, subject.noun) || text[strlen(subject.noun)] != ' ')
            continue;
        subject.name = text + strlen(subject.noun) + 1;
        size_t word = strcspn(subject.name, " ");
        subject.name_length = word - 1;
        if (word > 1 && subject.name[subject.name_length] == ':')
            return subject;
    }
    return (LogSubject){0};
}

static char *kind_name(const char *text)
{
    LogSubject subject = log_subject(text);
    if (subject.noun != NULL && !subject.is_configured)
        text = subject.name + subject.name_length;
    const char *first = strstr(text, ": ");
    const char *second = first != NULL ? strstr(first + 1, ": ") : NULL;
    return g_strndup(text, second != NULL ? (size_t)(second - text) : strlen(text));
}

static Kind *kind_of(GHashTable *kinds, const char *text)
{
    g_autofree char *name = kind_name(text);
    if (g_hash_table_size(kinds) >= LOG_MAX_KINDS && !g_hash_table_contains(kinds, name))
        name[0] = '\0';
    Kind *kind = g_hash_table_lookup(kinds, name);
    if (kind == NULL) {
        kind = g_new0(Kind, 1);
        g_hash_table_insert(kinds, g_steal_pointer(&name), kind);
    }
    return kind;
}

bool log_limit_admit(LogLimit *limit, const LogLine *line, int64_t now_us)
{
    if (limit->kinds == NULL)
        *limit = (LogLimit){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, kind_free), now_us + LOG_WINDOW_US};
    Kind *kind = kind_of(limit->kinds, line->text);
    kind->serial = ++limit->serial;
    if (++kind->count <= LOG_LINES_PER_KIND)
        return true;
    g_free(kind->held.text);
    kind->held = (LogLine){line->at_us, line->level, g_strdup(line->text), kind->count - LOG_LINES_PER_KIND - 1};
    return false;
}

static int compare_kinds(const void *left, const void *right)
{
    return ((const Kind *)left)->serial < ((const Kind *)right)->serial ? -1 : 1;
}

void log_limit_release(LogLimit *limit, int64_t now_us, void (*write)(const LogLine *line))
{
    if (limit->kinds == NULL || now_us < limit->ends_at_us)
        return;
    g_autoptr(GList) kinds = g_list_sort(g_hash_table_get_values(limit->kinds), compare_kinds);
    for (const GList *each = kinds; each != NULL; each = each->next) {
        const Kind *kind = each->data;
        if (kind->held.text != NULL)
            write(&kind->held);
    }
    g_clear_pointer(&limit->kinds, g_hash_table_unref);
}
