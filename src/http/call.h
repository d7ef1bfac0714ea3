/* Blocking requests, for threads that have nothing else to do meanwhile. */
#pragma once

#include "http/client.h"

/* It makes one call at a time, to any target. */
typedef struct HttpCaller HttpCaller;

HttpCaller *http_caller_new(void);
void http_caller_free(HttpCaller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpCaller, http_caller_free)

/* Returns within the target's timeout. Clear the answer with http_answer_clear. */
HttpAnswer http_call(HttpCaller *caller, const HttpRequest *request);

/* Any thread. Ends the call in progress, and every later one, at once. */
void http_caller_cancel(HttpCaller *caller);
