/* An HTTP service, checked and ready to be called. It never changes once made, so any thread may use it. */
#pragma once

#include "config/config.h"

typedef struct HttpTarget HttpTarget;

/* Reads certificates but does no network I/O, and copies what it needs. Errors are OUTBOX_ERROR_USAGE. */
HttpTarget *http_target_new(const HttpEndpoint *endpoint, GError **error);
HttpTarget *http_target_ref(HttpTarget *target);
void http_target_unref(HttpTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpTarget, http_target_unref)

/* Whether the header is reserved, or taken by the endpoint's headers or the URL's credentials. */
bool http_target_owns_header(const HttpTarget *target, const char *name);

/* The start of an answer as one clean line, masked where it repeats the URL or the headers. Free with g_free. */
char *http_target_quote(const HttpTarget *target, const char *text, size_t length);
