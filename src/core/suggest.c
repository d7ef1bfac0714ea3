#include "core/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define NAME_MAX_BYTES 64
#define MAX_LISTED 20

const char *suggest_shown(const char *word)
{
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-. ");
    return word[length] == '\0' && length <= NAME_MAX_BYTES && strstr(word, "whsec_") == NULL ? word : "...";
}

const char *suggest_shown_time(const char *text)
{
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-+.,:/ ");
    return text[length] == '\0' && length <= NAME_MAX_BYTES && strstr(text, "//") == NULL ? text : "...";
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, changes and swaps of neighbours, over the first NAME_MAX_BYTES bytes. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, NAME_MAX_BYTES);
    size_t b_length = strnlen(b, NAME_MAX_BYTES);
    size_t cost[NAME_MAX_BYTES + 1][NAME_MAX_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

char *suggest_hint(const char *word, const char *const *choices)
{
    const char *nearest = NULL;
    size_t least = MAX(strnlen(word, NAME_MAX_BYTES), 3) / 3 + 1;
    for (const char *const *choice = choices; *choice != NULL; choice++) {
        size_t distance = edit_distance(word, *choice);
        if (distance < least) {
            least = distance;
            nearest = *choice;
        }
    }
    if (nearest != NULL)
        return g_strdup_printf("did you mean \"%s\"?", nearest);

    GString *hint = g_string_new("choose from");
    for (size_t i = 0; choices[i] != NULL && i <= MAX_LISTED; i++)
        g_string_append_printf(hint, "%s %s", i > 0 ? "," : "", i < MAX_LISTED ? choices[i] : "...");
    return g_string_free(hint, false);
}
