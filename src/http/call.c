#include "http/call.h"

struct HttpCaller {
    HttpLoop *loop;
    int cancelled; /* atomic */
    bool waiting;
    HttpAnswer answer;
};

HttpCaller *http_caller_new(void)
{
    HttpCaller *caller = g_new0(HttpCaller, 1);
    caller->loop = http_loop_new();
    return caller;
}

void http_caller_free(HttpCaller *caller)
{
    http_loop_free(caller->loop);
    g_free(caller);
}

static void take_answer(HttpAnswer *answer, void *data)
{
    HttpCaller *caller = data;
    caller->answer = *answer;
    caller->waiting = false;
}

HttpAnswer http_call(HttpCaller *caller, const HttpRequest *request)
{
    if (g_atomic_int_get(&caller->cancelled))
        return (HttpAnswer){.end = HTTP_NOT_SENT, .error = g_strdup("cancelled")};

    caller->waiting = true;
    http_loop_start(caller->loop, request, take_answer, caller);
    while (caller->waiting) {
        if (g_atomic_int_get(&caller->cancelled))
            http_loop_cancel_all(caller->loop);
        else
            http_loop_turn(caller->loop, true);
    }
    return caller->answer;
}

void http_caller_cancel(HttpCaller *caller)
{
    g_atomic_int_set(&caller->cancelled, true);
    http_loop_wake(caller->loop);
}
