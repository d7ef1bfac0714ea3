#include "config/values.h"
#include "core/timestamp.h"

static void append_bounds(GString *page, const Setting *setting)
{
    if (setting->choices != NULL) {
        for (size_t i = 0; setting->choices[i] != NULL; i++)
            g_string_append_printf(page, "%s`%s`", i > 0 ? ", " : "", setting->choices[i]);
    } else if (setting->read == read_duration || setting->read == read_backoff) {
        g_autofree char *min = duration_format(setting->min);
        g_autofree char *max = setting->max == NEVER ? g_strdup("forever") : duration_format(setting->max);
        g_string_append_printf(page, "%s to %s", min, max);
    } else if (setting->max > 0) {
        g_string_append_printf(page, "%" G_GINT64_FORMAT " to %" G_GINT64_FORMAT "%s", setting->min, setting->max,
                               setting->read == read_integer || setting->read == read_integers ? "" : " entries");
    }
}

static void append_section(GString *page, const Section *section, const char *path)
{
    g_string_append(page, "| Key | Default | Range | Meaning |\n|---|---|---|---|\n");
    for (const Setting *setting = section->settings; setting->key != NULL; setting++) {
        g_string_append_printf(page, "| `%s` | ", setting->key);
        if (setting->required)
            g_string_append(page, "required");
        else if (setting->fallback != NULL && setting->section == NULL)
            g_string_append_printf(page, "`%s`", setting->fallback);
        g_string_append(page, " | ");
        append_bounds(page, setting);
        g_string_append_printf(page, " | %s |\n", setting->doc);
    }
    for (const Setting *setting = section->settings; setting->key != NULL; setting++) {
        if (setting->section == NULL)
            continue;
        g_autofree char *inner = g_strconcat(path, path[0] != '\0' ? "." : "", setting->key,
                                             setting->read == read_named ? ".NAME" : "", NULL);
        g_string_append_printf(page, "\n### `%s`\n\n", inner);
        append_section(page, setting->section, inner);
    }
}

char *config_reference(void)
{
    GString *page = g_string_new(NULL);
    append_section(page, &CONFIG_SECTION, "");
    return g_string_free(page, false);
}
