/* The place for `--after`, in each shape that a listing can ask for: what is read can be written, and read again. */
#include "fuzz.h"
#include "ops/place.h"
#include "refusal.h"

#define MAX_GROUP 1000

static void check_place(const char *text, size_t text_count)
{
    g_autoptr(GError) error = NULL;
    g_auto(Place) place = {0};
    if (!place_parse(&place, text, MAX_GROUP, text_count, &error)) {
        fuzz_check_refusal(error);
        return;
    }
    g_assert(place.group >= 0 && place.group <= MAX_GROUP && place.position >= 0);
    g_autofree char *written = place_format(&place);
    g_auto(Place) again = {0};
    g_assert(g_str_is_ascii(written) && place_parse(&again, written, MAX_GROUP, text_count, NULL));
    g_assert(g_str_equal(again.database, place.database));
    g_assert(again.group == place.group && again.position == place.position);
    for (size_t i = 0; i < PLACE_MAX_TEXTS; i++)
        g_assert((place.texts[i] != NULL) == (i < text_count) && g_strcmp0(again.texts[i], place.texts[i]) == 0);
}

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    for (size_t text_count = 0; text_count <= PLACE_MAX_TEXTS; text_count++)
        check_place(text, text_count);
}
