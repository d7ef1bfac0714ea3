/*
 * The HTTP client. A loop runs any number of requests on one thread and keeps connections between them.
 * Redirects are not followed. A request is sent a second time if a kept connection turns out to be closed.
 */
#pragma once

#include "core/message.h"
#include "http/target.h"

#define HTTP_MAX_ANSWER_BYTES (32 * MIB) /* room for a service that echoes the largest payload */

typedef enum {
    HTTP_ANSWERED,  /* the whole answer came, whatever its status */
    HTTP_NOT_SENT,  /* there was no connection */
    HTTP_CUT_SHORT, /* the service may have the request */
} HttpEnd;

typedef struct {
    HttpEnd end;
    int status; /* 0 if none came; an answer that was cut short may have one */
    int64_t retry_after_us;
    GString *body;       /* at most keep_bytes of it; NULL if nothing was kept */
    bool body_truncated; /* there was more */
    char *error;         /* unless answered: "cause" or "cause: detail", with no secret */
} HttpAnswer;

void http_answer_clear(HttpAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpAnswer, http_answer_clear)

/* True only for a complete 2xx. */
bool http_answer_is_success(const HttpAnswer *answer);

/* "HTTP 503: what it said", or why no whole answer came. It holds no secret. Free with g_free. */
char *http_answer_describe(const HttpAnswer *answer, const HttpTarget *target);

/* A POST. All that it points to is borrowed until it has ended. */
typedef struct {
    HttpTarget *target;
    Bytes headers;     /* lines from http_add_header, with names that the target does not own */
    const Bytes *body; /* in pieces, so that large ones need no copy */
    size_t body_pieces;
    size_t keep_bytes; /* how much of the answer's body is wanted */
} HttpRequest;

/* The callee owns what is in the answer. It must not call the loop. */
typedef void (*HttpDone)(HttpAnswer *answer, void *data);

/* One thread at a time uses a loop; only http_loop_wake is for others. */
typedef struct HttpLoop HttpLoop;

HttpLoop *http_loop_new(void);

/* Cuts short what is still open, and reports it. */
void http_loop_cancel_all(HttpLoop *loop);

/* Cancels first. */
void http_loop_free(HttpLoop *loop);

/* Never blocks. `done` is called once, from a turn, within the target's timeout. */
void http_loop_start(HttpLoop *loop, const HttpRequest *request, HttpDone done, void *data);

/* Deals with what has happened. With `wait`, it first sleeps until something does. */
void http_loop_turn(HttpLoop *loop, bool wait);

/* Ends the current or the next wait. */
void http_loop_wake(HttpLoop *loop);
