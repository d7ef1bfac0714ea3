#include "config/values.h"

#include <string.h>

#include "core/suggest.h"
#include "core/timestamp.h"
#include "core/topic.h"

bool read_integer(Reader *reader, const Node *node, void *field)
{
    const Setting *setting = reader->setting;
    const char *text = reader_text(reader, node);
    return text != NULL &&
           (g_ascii_string_to_signed(text, 10, setting->min, setting->max, field, NULL) ||
            reader_fail(reader, node, "expected a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT,
                        setting->min, setting->max));
}

static bool add_integer(Reader *reader, const Node *node, void *integers)
{
    int64_t integer = 0;
    if (!read_integer(reader, node, &integer))
        return false;
    g_array_append_val(integers, integer);
    return true;
}

bool read_integers(Reader *reader, const Node *node, void *field)
{
    GArray *integers = g_array_new(false, false, sizeof(int64_t));
    *(GArray **)field = reader_own(reader, integers, (GDestroyNotify)g_array_unref);
    return reader_each(reader, node, add_integer, integers);
}

bool read_duration(Reader *reader, const Node *node, void *field)
{
    const Setting *setting = reader->setting;
    int64_t *duration_us = field;
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    if (strcmp(text, "forever") == 0 || strcmp(text, "never") == 0)
        *duration_us = NEVER;
    else if (!duration_parse(text, duration_us))
        return reader_fail(reader, node, "not a duration\nhint: write a number and its unit, as in " DURATION_EXAMPLES);
    if (*duration_us >= setting->min && *duration_us <= setting->max)
        return true;
    g_autofree char *min = duration_format(setting->min);
    g_autofree char *max = setting->max == NEVER ? g_strdup("forever") : duration_format(setting->max);
    return reader_fail(reader, node, "expected a duration from %s to %s", min, max);
}

bool read_boolean(Reader *reader, const Node *node, void *field)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        if (g_ascii_strcasecmp(text, WORDS[i]) == 0) {
            *(bool *)field = i % 2 == 1;
            return true;
        }
    }
    return reader_fail(reader, node, "expected true or false");
}

static bool fail_unknown(Reader *reader, const Node *node, const char *noun, const char *text,
                         const char *const *choices)
{
    g_autofree char *hint = suggest_hint(text, choices);
    return reader_fail(reader, node, "unknown %s \"%s\"\nhint: %s", noun, suggest_shown(node->text), hint);
}

bool read_choice(Reader *reader, const Node *node, void *field)
{
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    for (unsigned i = 0; reader->setting->choices[i] != NULL; i++) {
        if (g_ascii_strcasecmp(text, reader->setting->choices[i]) == 0) {
            *(unsigned *)field = i;
            return true;
        }
    }
    return fail_unknown(reader, node, "value", text, reader->setting->choices);
}

bool read_name(Reader *reader, const Node *node, void *field)
{
    const char *name = *(char **)field = reader_text(reader, node);
    return name != NULL && reader_check_name(reader, node, name);
}

bool read_text(Reader *reader, const Node *node, void *field)
{
    return (*(char **)field = reader_text(reader, node)) != NULL;
}

static char *resolve_path(Reader *reader, char *path)
{
    if (reader->directory == NULL || g_path_is_absolute(path))
        return path;
    return reader_own(reader, g_build_filename(reader->directory, path, NULL), g_free);
}

bool read_path(Reader *reader, const Node *node, void *field)
{
    char *path = reader_text(reader, node);
    if (path == NULL)
        return false;
    *(char **)field = resolve_path(reader, path);
    return true;
}

bool read_database_url(Reader *reader, const Node *node, void *field)
{
    static const char *const SERVER_SCHEMES[] = {"postgresql://", "postgres://", "mysql://", "mariadb://"};
    char *url = *(char **)field = reader_text(reader, node);
    if (url == NULL)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(SERVER_SCHEMES); i++) {
        if (g_str_has_prefix(url, SERVER_SCHEMES[i]))
            return true;
    }
    const char *scheme = g_str_has_prefix(url, "sqlite://") ? "sqlite://" : "sqlite:";
    if (!g_str_has_prefix(url, scheme) || strcmp(url, scheme) == 0)
        return reader_fail(reader, node,
                           "not a database URL\nhint: write postgresql://user:password@host/database, "
                           "mysql://user:password@host/database or sqlite:PATH");
    char *path = url + strlen(scheme);
    if (strcmp(path, ":memory:") != 0)
        *(char **)field = reader_own(reader, g_strconcat(scheme, resolve_path(reader, path), NULL), g_free);
    return true;
}

bool read_texts(Reader *reader, const Node *node, ReadValue add, void *field)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_null_terminated(0, NULL, true);
    if (!reader_each(reader, node, add, texts))
        return false;
    if (texts->len == 0)
        return reader_fail(reader, node, "the list is empty");
    *(char ***)field = reader_own(reader, g_ptr_array_steal(texts, NULL), g_free);
    return true;
}

bool read_pairs(Reader *reader, const Node *map, AddPair add, void *field)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    for (size_t i = 0; i < node_count(map); i += 2) {
        if (!add(reader, node_child(map, i), node_child(map, i + 1), pairs))
            return false;
    }
    g_ptr_array_add(pairs, NULL);
    *(char ***)field = reader_own(reader, g_ptr_array_steal(pairs, NULL), g_free);
    return true;
}

bool read_database_name(Reader *reader, const Node *node, void *field)
{
    const char *name = *(char **)field = reader_text(reader, node);
    if (name == NULL || config_database(reader->config, name) != NULL)
        return name != NULL;
    g_auto(GStrv) known = config_database_names(reader->config);
    return fail_unknown(reader, node, "database", name, (const char *const *)known);
}

static bool add_database_name(Reader *reader, const Node *node, void *names)
{
    char *name = NULL;
    if (!read_database_name(reader, node, &name))
        return false;
    if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        return reader_fail(reader, node, "database \"%s\" is listed twice", name);
    g_ptr_array_add(names, name);
    return true;
}

bool read_database_names(Reader *reader, const Node *node, void *field)
{
    return read_texts(reader, node, add_database_name, field);
}

static bool add_topic(Reader *reader, const Node *node, void *patterns)
{
    char *pattern = reader_text(reader, node);
    if (pattern == NULL)
        return false;
    if (!topic_pattern_is_valid(pattern))
        return reader_fail(reader, node,
                           "not a topic pattern\nhint: write up to 255 bytes of words with dots between them; * (one "
                           "word) and # (any number) must be whole words, as in \"order.*\"");
    /* "a, b" would be one pattern, and both topics would go unrouted. */
    if (!node->quoted && strchr(pattern, ',') != NULL)
        return reader_fail(reader, node,
                           "the pattern has a comma\nhint: write a list as [a, b], or put quotes around one pattern");
    g_ptr_array_add(patterns, pattern);
    return true;
}

bool read_topics(Reader *reader, const Node *node, void *field)
{
    return read_texts(reader, node, add_topic, field);
}

static bool add_step(Reader *reader, const Node *node, void *field)
{
    RetryPolicy *policy = field;
    if (policy->steps == RETRY_MAX_STEPS)
        return reader_fail(reader, node, "more than %d delays\nhint: the last one repeats", RETRY_MAX_STEPS);
    return read_duration(reader, node, &policy->backoff_us[policy->steps++]);
}

bool read_backoff(Reader *reader, const Node *node, void *field)
{
    return reader_each(reader, node, add_step, field) &&
           (((RetryPolicy *)field)->steps > 0 || reader_fail(reader, node, "the list is empty"));
}

bool read_start(Reader *reader, const Node *node, void *field)
{
    int64_t *start_us = field;
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    if (strcmp(text, "head") == 0)
        *start_us = ROUTE_START_HEAD;
    else if (strcmp(text, "earliest") == 0)
        *start_us = ROUTE_START_EARLIEST;
    else if (!timestamp_parse(text, start_us))
        return reader_fail(reader, node, "expected head, earliest or a time with its zone\nhint: " TIMESTAMP_EXAMPLES);
    return true;
}
