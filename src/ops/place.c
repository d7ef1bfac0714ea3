#include "ops/place.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"

char *place_format(const Place *place)
{
    GString *text = g_string_new(place->database);
    g_string_append_printf(text, "/%" PRId64 "/%" PRId64, place->group, place->position);
    for (size_t i = 0; i < PLACE_MAX_TEXTS && place->texts[i] != NULL; i++)
        g_string_append_printf(text, "/%s", place->texts[i]);
    return g_string_free(text, false);
}

static bool take_number(char **rest, int64_t max, int64_t *number)
{
    return *rest != NULL && g_ascii_string_to_signed(strsep(rest, "/"), 10, 0, max, number, NULL);
}

static bool take_texts(char *rest, size_t count, const char **texts)
{
    if (count == 0)
        return rest == NULL;
    for (size_t i = 0; i + 1 < count; i++)
        texts[i] = strsep(&rest, "/");
    texts[count - 1] = rest;
    return rest != NULL;
}

bool place_parse(Place *place, const char *text, int64_t max_group, size_t text_count, GError **error)
{
    g_assert(text_count <= PLACE_MAX_TEXTS);
    char *rest = g_strdup(text);
    *place = (Place){.storage = rest};
    place->database = strsep(&rest, "/");
    return (g_str_is_ascii(text) && take_number(&rest, max_group, &place->group) &&
            take_number(&rest, INT64_MAX, &place->position) && take_texts(rest, text_count, place->texts)) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "\"after\" takes the place that the last page ended with");
}

void place_clear(Place *place)
{
    g_clear_pointer(&place->storage, g_free);
}
