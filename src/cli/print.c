#include "cli/print.h"

#include <stdio.h>
#include <string.h>

#include "core/text.h"
#include "core/timestamp.h"

#define CELL_MAX_BYTES 200
#define LINE_MAX_BYTES (4 * KIB)

static void print_styled(Result *result, int style)
{
    const char *plain = json_object_to_json_string_ext(result, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    /* json-c escapes only ASCII's controls. The others can only be inside strings, where an escape means the same. */
    for (const char *at = plain; *at != '\0'; at = g_utf8_next_char(at)) {
        if ((unsigned char)*at <= '~' || !text_disturbs_display(g_utf8_get_char(at)))
            continue;
        fwrite(plain, 1, (size_t)(at - plain), stdout);
        printf("\\u%04x", g_utf8_get_char(at));
        plain = g_utf8_next_char(at);
    }
    puts(plain);
}

void print_json(Result *result)
{
    print_styled(result, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

void print_json_line(Result *result)
{
    print_styled(result, JSON_C_TO_STRING_PLAIN);
}

static bool is_estimated(const Result *row, const char *key)
{
    const Result *keys = json_object_object_get(row, "estimated");
    for (size_t i = 0; keys != NULL && i < json_object_array_length(keys); i++) {
        if (strcmp(json_object_get_string(json_object_array_get_idx(keys, i)), key) == 0)
            return true;
    }
    return false;
}

static char *cell_text(const Result *row, const Column *column)
{
    Result *value = json_object_object_get(row, column->key);
    if (value != NULL && column->format == CELL_SECONDS)
        return duration_format((int64_t)MIN(json_object_get_double(value) * SECOND, (double)DURATION_MAX_US));
    g_autoptr(GString) text = g_string_new(is_estimated(row, column->key) ? "~" : "");
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            g_string_append_printf(text, "%s%s", i > 0 ? ", " : "",
                                   json_object_get_string(json_object_array_get_idx(value, i)));
    } else if (value != NULL) {
        g_string_append(text, json_object_get_string(value));
    }
    g_autofree char *clean = text_clean(text->str, text->len, CELL_MAX_BYTES);
    return text->len == 0 ? g_strdup("-") : g_strconcat(clean, text->len > CELL_MAX_BYTES ? "..." : "", NULL);
}

static int display_width(const char *text)
{
    int width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : 1 + (g_unichar_iswide(character) != 0);
    }
    return width;
}

static void add_line(GPtrArray *cells, const Column *columns, const Result *outer, const Result *row)
{
    for (const Column *column = columns; column->key != NULL; column++)
        g_ptr_array_add(cells, cell_text(column == columns ? outer : row, column));
}

static void print_cells(const GPtrArray *cells, const Column *columns, size_t count)
{
    g_autofree int *widths = g_new0(int, count);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % count] = MAX(widths[i % count], display_width(cells->pdata[i]));
    for (size_t i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        int padding = widths[i % count] - display_width(cell);
        int before = columns[i % count].format == CELL_TEXT ? 0 : padding;
        if ((i + 1) % count == 0)
            printf("%*s%s\n", before, "", cell);
        else
            printf("%*s%s%*s", before, "", cell, padding - before + 2, "");
    }
}

/* Returns whether it had rows. */
static bool print_table(const Result *result, const Table *table, bool follows_another)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (const Column *column = table->columns; column->key != NULL; column++)
        g_ptr_array_add(cells, g_strdup(column->heading));
    size_t count = cells->len;
    const Result *rows = json_object_object_get(result, table->list);
    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        const Result *row = json_object_array_get_idx(rows, i);
        const Result *inner = table->inner != NULL ? json_object_object_get(row, table->inner) : NULL;
        if (table->inner == NULL)
            add_line(cells, table->columns, row, row);
        for (size_t j = 0; inner != NULL && j < json_object_array_length(inner); j++)
            add_line(cells, table->columns, row, json_object_array_get_idx(inner, j));
    }
    if (count == 0 || cells->len == count)
        return false;
    if (follows_another)
        putchar('\n');
    print_cells(cells, table->columns, count);
    return true;
}

void print_report(const Invocation *invocation, Result *result, const Table *tables)
{
    if (invocation_has(invocation, "json")) {
        print_json(result);
        return;
    }
    for (bool printed = false; tables->list != NULL; tables++)
        printed |= print_table(result, tables, printed);
}

void print_error(const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *clean = text_clean(*line, strlen(*line), LINE_MAX_BYTES);
        fprintf(stderr, "%s%s\n", g_str_has_prefix(clean, "hint: ") ? "" : "outboxd: ", clean);
    }
}
