#include <string.h>

#include "api/internal.h"

// clang-format off
const ApiEndpoint *const API_AREAS[] = {
    MESSAGE_ENDPOINTS,
    HALF_ENDPOINTS,
    TRANSACTION_ENDPOINTS,
    DOCTOR_ENDPOINTS,
    HEALTH_ENDPOINTS,
    ROUTE_ENDPOINTS,
    DEAD_ENDPOINTS,
    HISTORY_ENDPOINTS,
    METRICS_ENDPOINTS,
    CONSOLE_ENDPOINTS,
    NULL,
};
// clang-format on

static bool path_matches(const char *pattern, const char *path)
{
    while (*pattern != '\0') {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        if (*path == '/' || *path == '\0')
            return false;
        pattern += strcspn(pattern, "/");
        path += strcspn(path, "/");
    }
    return *path == '\0';
}

const ApiEndpoint *router_find(const char *method, const char *path)
{
    method = g_str_equal(method, "HEAD") ? "GET" : method;
    for (const ApiEndpoint *const *area = API_AREAS; *area != NULL; area++) {
        for (const ApiEndpoint *endpoint = *area; endpoint->path != NULL; endpoint++) {
            if (path_matches(endpoint->path, path) && g_str_equal(endpoint->method, method))
                return endpoint;
        }
    }
    return NULL;
}

char *router_methods(const char *path)
{
    static const char *const METHODS[] = {"GET", "HEAD", "POST", "PUT", "DELETE"};
    GString *methods = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        if (router_find(METHODS[i], path) != NULL)
            g_string_append_printf(methods, "%s%s", methods->len > 0 ? ", " : "", METHODS[i]);
    }
    return g_string_free(methods, methods->len == 0);
}
