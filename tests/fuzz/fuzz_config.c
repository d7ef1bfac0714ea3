/* A config file: it is taken, or refused in words that name the file and are safe to show. */
#include "config/config.h"
#include "fuzz.h"
#include "refusal.h"

static void fuzz(Bytes input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_parse("outboxd.yaml", input.data, input.length, &error);
    if (config != NULL) {
        g_assert(error == NULL && config->databases->len > 0);
        return;
    }
    fuzz_check_refusal(error);
    g_assert(g_str_has_prefix(error->message, "outboxd.yaml"));
}
