/* A call's method, path, query and body, on a line each. Its arguments are read, and no handler is run. */
#include "api/internal.h"
#include "fuzz.h"
#include "refusal.h"

static bool read_query(ApiCall *call, const char *query, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        char *value = *pair;
        const char *name = strsep(&value, "=");
        if (!fields_read_query(call, name, value, error))
            return false;
    }
    return true;
}

static void check_values(const ApiCall *call)
{
    for (const ApiField *field = call->endpoint->fields; field != NULL && field->name != NULL; field++) {
        const char *text = api_text(call, field->name);
        g_assert(!field->required || text != NULL || api_texts(call, field->name) != NULL);
        g_assert(text == NULL || (*text != '\0' && g_utf8_validate(text, -1, NULL)));
        int64_t count = api_number(call, field->name, 1);
        g_assert(field->type != API_COUNT || (count >= 1 && count <= field->max));
    }
}

static void fuzz(Bytes input)
{
    static Config *config;
    static Bell *bell;
    if (config == NULL) {
        config = config_from_urls("sqlite:db", NULL, NULL);
        bell = bell_new(NULL);
    }
    g_auto(GStrv) lines = fuzz_lines(input, 4);
    const ApiEndpoint *endpoint = router_find(lines[0], lines[1]);
    if (endpoint == NULL)
        return;
    ApiCall *call = call_new(bell, config, NULL);
    call->endpoint = endpoint;
    call->received = *lines[3] != '\0' ? g_string_new(lines[3]) : NULL;
    g_autoptr(GError) error = NULL;
    if (fields_read_path(call, lines[1], &error) && read_query(call, lines[2], &error) &&
        fields_read_body(call, &error))
        check_values(call);
    else
        fuzz_check_refusal(error);
    call_unref(call);
}
