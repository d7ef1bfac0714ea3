#include "config/setting.h"

#include <string.h>

#include "core/suggest.h"
#include "core/text.h"

#define NAME_MAX_BYTES 64
#define VALUE_MAX_BYTES (16 * KIB)
#define LIST_MAX_ITEMS 1000

void *reader_own(Reader *reader, void *data, GDestroyNotify destroy)
{
    Owned owned = {data, destroy};
    g_array_append_val(reader->owned, owned);
    return data;
}

bool reader_fail(Reader *reader, const Node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (node->line == 0 || reader->path->len == 0)
        return node_fail(node, reader->error, "%s", message);
    return node_fail(node, reader->error, "%s: %s", reader->path->str, message);
}

bool reader_check_name(Reader *reader, const Node *node, const char *name)
{
    return text_consists_of(name, LETTERS_AND_DIGITS "_-.", NAME_MAX_BYTES) ||
           reader_fail(reader, node, "not a valid name\nhint: use 1 to 64 ASCII letters, digits, '_', '-' and '.'");
}

/* Appends the variable whose name starts at *text, and moves past its closing brace. */
static bool append_variable(Reader *reader, const Node *node, const char **text, GString *value)
{
    size_t length = strspn(*text, LETTERS_AND_DIGITS "_");
    if (length == 0 || (*text)[length] != '}')
        return reader_fail(reader, node,
                           "${ is not followed by a name and }\n"
                           "hint: ${NAME} reads the environment and takes no default; $${ stands for a literal ${");
    g_autofree char *name = g_strndup(*text, length);
    const char *content = g_getenv(name);
    if (content == NULL)
        return reader_fail(reader, node,
                           "the environment variable %s is not set\nhint: set it, or write $${ for a literal ${", name);
    if (!text_is_plain(content, strlen(content)))
        return reader_fail(reader, node, "the environment variable %s has a line break or is not UTF-8 text", name);
    g_string_append(value, content);
    *text += length + 1;
    return true;
}

static bool expand(Reader *reader, const Node *node, GString *value)
{
    bool in_file = node->line > 0; /* options have been through the shell already */
    for (const char *at = node->text; *at != '\0' && value->len <= VALUE_MAX_BYTES;) {
        if (in_file && strncmp(at, "$${", 3) == 0) {
            g_string_append(value, "${");
            at += 3;
        } else if (in_file && strncmp(at, "${", 2) == 0) {
            at += 2;
            if (!append_variable(reader, node, &at, value))
                return false;
        } else {
            g_string_append_c(value, *at++);
        }
    }
    return value->len <= VALUE_MAX_BYTES || reader_fail(reader, node, "the value is longer than 16 KiB");
}

static bool read_scalar(Reader *reader, const Node *node, GString *value)
{
    if (node->kind != NODE_SCALAR)
        return reader_fail(reader, node, "expected a single value, not a %s", node->kind == NODE_LIST ? "list" : "map");
    if (node_is_null(node))
        return reader_fail(reader, node,
                           "the value is missing\nhint: # starts a comment in YAML, so a topic pattern or other value "
                           "that starts with it needs quotes: \"#\"");
    if (!expand(reader, node, value))
        return false;
    /* YAML's block styles, | and >, end the value with a line break. */
    if (g_str_has_suffix(value->str, "\n"))
        g_string_truncate(value, value->len - 1);
    return value->len > 0 || reader_fail(reader, node, "the value is empty");
}

static bool read_line(Reader *reader, const Node *node, GString *value)
{
    return read_scalar(reader, node, value) &&
           (text_is_plain(value->str, value->len) ||
            reader_fail(reader, node, "the value has a line break or another control character"));
}

bool read_lines(Reader *reader, const Node *node, void *field)
{
    g_autoptr(GString) value = g_string_new(NULL);
    if (!read_scalar(reader, node, value))
        return false;
    *(char **)field = reader_own(reader, g_strdup(value->str), g_free);
    return true;
}

char *reader_text(Reader *reader, const Node *node)
{
    g_autoptr(GString) value = g_string_new(NULL);
    return read_line(reader, node, value) ? reader_own(reader, g_strdup(value->str), g_free) : NULL;
}

bool reader_each(Reader *reader, const Node *node, ReadValue read, void *field)
{
    if (node->kind != NODE_LIST)
        return read(reader, node, field);
    if (node_count(node) > LIST_MAX_ITEMS)
        return reader_fail(reader, node, "the list has more than %d items", LIST_MAX_ITEMS);
    for (size_t i = 0; i < node_count(node); i++) {
        if (!read(reader, node_child(node, i), field))
            return false;
    }
    return true;
}

/* Returns the length to cut the path back to. */
static size_t enter(Reader *reader, const char *key)
{
    size_t length = reader->path->len;
    g_string_append_printf(reader->path, "%s%s", length > 0 ? "." : "", key);
    return length;
}

static bool check_keys(Reader *reader, const Section *section, const Node *map)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const Setting *setting = section->settings; setting->key != NULL; setting++)
        g_strv_builder_add(builder, setting->key);
    g_auto(GStrv) known = g_strv_builder_end(builder);

    for (size_t i = 0; i < node_count(map); i += 2) {
        const Node *key = node_child(map, i);
        if (g_strv_contains((const char *const *)known, key->text) ||
            (section->has_extensions && g_str_has_prefix(key->text, "x-")))
            continue;
        g_autofree char *hint = suggest_hint(key->text, (const char *const *)known);
        /* A key with no value may be the part of a password that follows a comma. */
        bool stray = node_is_null(node_child(map, i + 1)) && i > 0 && node_child(map, i - 1)->line == key->line;
        return reader_fail(reader, key, "unknown key \"%s\"\nhint: %s%s", stray ? "..." : suggest_shown(key->text),
                           stray ? "inside { }, put quotes around a value that has a comma" : hint,
                           section->has_extensions ? "\nhint: a key that only holds anchors must start with x-" : "");
    }
    return true;
}

static bool read_setting(Reader *reader, const Setting *setting, const Node *map, void *target)
{
    const Node *node = node_member(map, setting->key);
    if (node == NULL && setting->required)
        return reader_fail(reader, map, "\"%s\" is missing\nhint: %s", setting->key, setting->doc);
    if (node != NULL && setting->lacks != NULL)
        return reader_fail(reader, node,
                           "this outboxd was built without %s\nhint: install %s, and build it with -D%s=enabled",
                           setting->key, setting->lacks, setting->key);
    if (node == NULL && setting->fallback == NULL)
        return true;
    if (node == NULL)
        node = document_parse(reader->document, "default", setting->fallback, strlen(setting->fallback), NULL);

    size_t outer = enter(reader, setting->key);
    reader->setting = setting;
    bool read = setting->read(reader, node, (char *)target + setting->offset);
    g_string_truncate(reader->path, outer);
    return read;
}

bool reader_section(Reader *reader, const Section *section, const Node *node, void *target)
{
    if (node->kind == NODE_LIST && section->list_key != NULL)
        node = document_map(reader->document, section->list_key, (Node *)node);
    if (node->kind != NODE_MAP && !node_is_null(node))
        return reader_fail(reader, node, "expected a map of settings\nhint: write them as \"%s: ...\"",
                           section->settings[0].key);
    if (!check_keys(reader, section, node))
        return false;
    for (const Setting *setting = section->settings; setting->key != NULL; setting++) {
        if (!read_setting(reader, setting, node, target))
            return false;
    }
    return section->finish == NULL || section->finish(reader, node, target);
}

bool reader_check_one_kind(Reader *reader, const Section *section, const Node *map, const char *owner, const char *hint)
{
    g_autoptr(GString) kinds = g_string_new(NULL);
    const Node *place = map;
    size_t count = 0;
    for (const Setting *setting = section->settings; setting->key != NULL; setting++) {
        if (!setting->is_kind)
            continue;
        g_string_append_printf(kinds, "%s\"%s\"", kinds->len > 0 ? ", " : "", setting->key);
        if (node_member(map, setting->key) != NULL) {
            place = node_member(map, setting->key);
            count++;
        }
    }
    return count == 1 || reader_fail(reader, place, "%s needs exactly one of %s\nhint: %s", owner, kinds->str, hint);
}

bool read_group(Reader *reader, const Node *node, void *field)
{
    return reader_section(reader, reader->setting->section, node, field);
}

bool read_section(Reader *reader, const Node *node, void *field)
{
    void *target = *(void **)field = reader_own(reader, g_malloc0(reader->setting->section->size), g_free);
    return read_group(reader, node, target);
}

static bool add_section(Reader *reader, const Node *node, void *entries)
{
    const Setting *setting = reader->setting;
    void *entry = NULL;
    if (!read_section(reader, node, &entry))
        return false;
    reader->setting = setting;
    g_ptr_array_add(entries, entry);
    return true;
}

static bool check_entry_count(Reader *reader, const Node *node, int64_t count)
{
    const Setting *setting = reader->setting;
    return (count >= setting->min && count <= setting->max) ||
           reader_fail(reader, node, "expected %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT " entries", setting->min,
                       setting->max);
}

bool read_sections(Reader *reader, const Node *node, void *field)
{
    GPtrArray *entries = *(GPtrArray **)field =
        reader_own(reader, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    return reader_each(reader, node, add_section, entries) && check_entry_count(reader, node, entries->len);
}

bool read_named(Reader *reader, const Node *node, void *field)
{
    const Setting *setting = reader->setting;
    GPtrArray *entries = *(GPtrArray **)field =
        reader_own(reader, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (node->kind != NODE_MAP && !node_is_null(node))
        return reader_fail(reader, node, "expected a map of names\nhint: write \"some_name: {%s: ...}\" for each",
                           setting->section->settings[0].key);
    if (!check_entry_count(reader, node, (int64_t)node_count(node) / 2))
        return false;

    for (size_t i = 0; i < node_count(node); i += 2) {
        const Node *key = node_child(node, i);
        if (!reader_check_name(reader, key, key->text))
            return false;
        char **entry = reader_own(reader, g_malloc0(setting->section->size), g_free);
        *entry = reader_own(reader, g_strdup(key->text), g_free);
        size_t outer = enter(reader, key->text);
        if (!reader_section(reader, setting->section, node_child(node, i + 1), entry))
            return false;
        g_string_truncate(reader->path, outer);
        g_ptr_array_add(entries, entry);
    }
    return true;
}
