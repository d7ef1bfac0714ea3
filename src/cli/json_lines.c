#include "cli/json_lines.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"
#include "core/json_syntax.h"

#define LINE_MAX_BYTES (64 * MIB) /* room for the largest payload in base64, or with its characters escaped */
#define BOM "\xef\xbb\xbf"

/* getline would take a line of any length. Returns false at the end of the input. */
static bool read_line(FILE *input, GString *line)
{
    g_string_truncate(line, 0);
    int byte = 0;
    while (line->len <= LINE_MAX_BYTES && (byte = getc_unlocked(input)) != EOF && byte != '\n')
        g_string_append_c(line, (char)byte);
    return !ferror(input) && (byte != EOF || line->len > 0);
}

static bool take_line(GString *text, TakeLine take, void *data, GError **error)
{
    if (text->len > LINE_MAX_BYTES)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "too large: the limit of a line is 64 MiB");
    while (text->len > 0 && text->str[text->len - 1] == '\r')
        g_string_truncate(text, text->len - 1);
    size_t skipped = strncmp(text->str, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    Bytes line = {text->str + skipped, text->len - skipped};

    Bytes json = json_trim(line);
    if (json.length == 0)
        return true;
    if (json_is_one_value(json))
        return take(line, json, data, error);
    if (!g_utf8_validate_len(json.data, json.length, NULL))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "not UTF-8 text\nhint: save the input as UTF-8");
    return outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "not valid JSON\nhint: each line must be one whole value, as `jq -c` writes it, "
                       "with no comment, NaN or trailing comma, and nested at most %d deep",
                       JSON_SYNTAX_MAX_DEPTH);
}

bool json_lines_read(FILE *input, TakeLine take, void *data, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t number = 1; read_line(input, line); number++) {
        if (!take_line(line, take, data, error)) {
            g_prefix_error(error, "line %zu: ", number);
            return false;
        }
    }
    return !ferror(input) || outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot read the input: %s", g_strerror(errno));
}
