/* A config file: it is taken, or refused in words that name the file and are safe to show. */
#include "config/config.h"
#include "core/error.h"
#include "fuzz.h"

static void fuzz(Bytes input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_parse("outboxd.yaml", input.data, input.length, &error);
    if (config != NULL) {
        g_assert(error == NULL && config->databases->len > 0);
        return;
    }
    g_assert(g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE));
    g_assert(g_str_has_prefix(error->message, "outboxd.yaml") && g_utf8_validate(error->message, -1, NULL));
    for (const char *at = error->message; *at != '\0'; at++)
        g_assert(*at == '\n' || !g_ascii_iscntrl(*at));
}
