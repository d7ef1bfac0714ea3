/* What the files of this folder share. Nothing outside it includes this. */
#pragma once

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include "http/client.h"

#define IDLE_LIMIT_US (30 * SECOND) /* firewalls silently forget connections that stay idle for long */

typedef struct Transport Transport;

struct HttpTarget {
    const Transport *transport;
    char *url; /* without credentials */
    int64_t timeout_us;
    HttpVersion version;
    bool direct;        /* no proxy applies */
    GString *headers;   /* lines for every request */
    char *request_line; /* for HTTP/1.1 */
    GStrv header_names;
    GStrv secrets;
    X509_STORE *trust; /* NULL without TLS */
    char *cert_file;
    char *key_file;
};

/* A socket that the loop watches. */
typedef struct Watch {
    int fd; /* -1 once retired */
    uint32_t events;
    void (*ready)(struct Watch *watch, uint32_t events);
} Watch;

/* Sets the epoll events that are wanted. */
void loop_watch(HttpLoop *loop, Watch *watch, uint32_t events);

/* Call before closing the socket. The watch starts a block from g_malloc, which is freed once no event names it. */
void loop_retire(HttpLoop *loop, Watch *watch);

/* Makes the loop look at its pools' times no later than this. */
void loop_wake_by(HttpLoop *loop, int64_t time_us);

/* The monotonic time at which the last wait ended. */
int64_t loop_now(const HttpLoop *loop);

typedef struct Multi Multi;

/* One loop's connections to one target. */
typedef struct {
    HttpLoop *loop;
    HttpTarget *target;
    GQueue exchanges; /* the open ones, oldest first */
    int64_t started_at_us;
    int64_t answered_at_us;
    Multi *multi;         /* libcurl's part, made when first needed */
    int64_t multi_due_us; /* when it wants multi_tick, or NEVER */
    GQueue idle;          /* the transport's: what it keeps for the next request */
} Pool;

/* A request on its way. */
typedef struct {
    GList link;
    Pool *pool;
    HttpRequest request;
    size_t body_bytes;
    HttpDone done;
    void *data;
    int64_t started_at_us;
    bool sent; /* there was a connection */
    size_t received_bytes;
    HttpAnswer answer;
    void *carrier; /* the transport's */
} Exchange;

/* Counts bytes of the answer, head included. False once there are too many. */
bool exchange_count(Exchange *exchange, size_t bytes);
void exchange_keep_body(Exchange *exchange, const char *data, size_t length);

/* The rest of the body's piece that holds this offset; empty at the end. */
Bytes exchange_body_at(const Exchange *exchange, size_t offset);

/* Each reports the exchange and frees it. The transport must have let go of it. The detail may be NULL. */
void exchange_succeed(Exchange *exchange);
void exchange_fail(Exchange *exchange, const char *cause, const char *detail);

#define CAUSE_NO_CONNECTION "no connection"
#define CAUSE_LOST "connection lost"
#define CAUSE_BAD_ANSWER "bad answer"

struct Transport {
    void (*start)(Exchange *exchange);
    void (*abandon)(Exchange *exchange); /* lets go of it without reporting */
    void (*free_idle)(void *idle);
};

extern const Transport CURL_TRANSPORT;
