/*
 * What the files of this folder share. A loop has a pool for each target in use; a pool puts exchanges on its
 * connections; a connection moves bytes; and its protocol turns exchanges into bytes and back.
 */
#pragma once

#include <openssl/ssl.h>

#include "http/client.h"

#define CAUSE_NO_CONNECTION "no connection"
#define CAUSE_TLS "TLS failed"
#define CAUSE_LOST "connection lost"
#define CAUSE_BAD_ANSWER "bad answer"

typedef struct Connection Connection;
typedef struct Dial Dial;
typedef struct Dialer Dialer;

struct HttpTarget {
    char *address;   /* http://host:port, even with TLS: where to dial */
    char *proxy;     /* its URL; empty if there is none */
    char *host;      /* as a certificate names it */
    char *authority; /* for the host header */
    char *path;      /* with the query */
    int64_t timeout_us;
    HttpVersion version;
    SSL_CTX *tls;     /* or NULL */
    GString *headers; /* lines for every request */
    GStrv header_names;
    GStrv secrets;
};

/* loop.c */

/* A socket that the loop watches. */
typedef struct Watch {
    int fd; /* -1 if there is none */
    uint32_t events;
    void (*ready)(struct Watch *watch, uint32_t events);
} Watch;

/* Sets the epoll events that are wanted. */
void loop_watch(HttpLoop *loop, Watch *watch, uint32_t events);

/* Call before closing the socket. The watch starts a block from g_malloc, which is freed once no event names it. */
void loop_retire(HttpLoop *loop, Watch *watch);

/* Makes the loop attend to its pools and its dialer no later than this; 0 is the end of the turn. */
void loop_wake_by(HttpLoop *loop, int64_t time_us);

/* The monotonic time at which the last wait ended. */
int64_t loop_now(const HttpLoop *loop);

Dialer *loop_dialer(HttpLoop *loop);

/* exchange.c */

typedef struct {
    HttpLoop *loop;
    HttpTarget *target;
    GQueue exchanges;   /* all that are open, oldest first */
    GQueue waiting;     /* those that have no connection */
    GQueue connections; /* all */
    GQueue opening;     /* those not yet ready, newest first */
    GQueue available;   /* those with room, last used first */
    bool one_each;      /* the last connection worked, and carries one request at a time */
    bool suspect;       /* it takes no new requests */
    int64_t answered_at_us;
} HttpPool;

/* A request on its way. */
typedef struct {
    GList link, waiting_link;
    HttpPool *pool;
    Connection *connection; /* NULL while it waits for one */
    HttpRequest request;
    size_t body_bytes;
    HttpDone done;
    void *data;
    int64_t started_at_us;
    bool resent;       /* after a kept connection was lost */
    unsigned refusals; /* of its stream, before the service looked at it */
    bool sent;         /* the service may have it */

    int32_t stream_id;
    size_t body_offset;
    size_t received_bytes;
    bool complete; /* all of the answer has come, though the body may still be going out */
    HttpAnswer answer;
} Exchange;

/* Moves on through the request's body, by at most max_bytes. Empty at its end. */
Bytes exchange_next_body(Exchange *exchange, size_t max_bytes);

/* Counts bytes of the answer, head included. False once there are too many. */
bool exchange_count(Exchange *exchange, size_t bytes);
void exchange_keep_body(Exchange *exchange, const char *data, size_t length);

/* A service that accepts early may still be reading; one that refuses need not get the rest. */
bool exchange_is_refused(const Exchange *exchange);

/* Reports and frees it; the protocol must have let go. Cause and detail (or NULL) say why it is not complete. */
void exchange_end(Exchange *exchange, const char *cause, const char *detail);

/* Makes it wait for a connection: at first, and to be sent again. */
void exchange_queue(Exchange *exchange);

/* connection.c */

typedef enum {
    CONNECTION_OPENING,
    CONNECTION_HAS_ROOM,
    CONNECTION_FULL,
    CONNECTION_SPENT, /* to be closed */
} ConnectionState;

#define WRITE_BYTES (32 * KIB)

typedef struct {
    bool multiplexes;
    void *(*open)(Connection *connection);
    void (*close)(void *session);
    ConnectionState (*state)(void *session);
    void (*start)(void *session, Exchange *exchange);
    void (*abandon)(void *session, Exchange *exchange);

    /* Called when all before has been written. Appends up to about WRITE_BYTES. */
    void (*fill)(void *session, GString *output);

    /* Empty input is the end of it. Returns what is wrong with it, or NULL. */
    const char *(*receive)(void *session, Bytes input);
} Protocol;

extern const Protocol HTTP1, HTTP2;

struct Connection {
    Watch watch;
    HttpPool *pool;
    GList link, queue_link;
    GQueue *queue; /* the pool's `opening` or `available`, or NULL */
    Dial *dial;    /* until there is a socket */
    SSL *tls;
    const Protocol *protocol; /* NULL until the handshake is over */
    void *session;
    GString *output; /* NULL while there is nothing to write: there may be thousands of connections */
    size_t written_bytes;
    bool cannot_write;
    unsigned exchanges;
    bool reused;
    int64_t since_us; /* when it was begun, became ready, or last ended an exchange */
};

void connection_open(HttpPool *pool);

/* Writes what there is to write, and files the connection by its state. That may close it. */
void connection_settle(Connection *connection);

/* Its exchanges end for this reason, or are sent again. */
void connection_close(Connection *connection, const char *cause, const char *detail);

/* pool.c */

HttpPool *http_pool_new(HttpLoop *loop, HttpTarget *target);

/* Cancels what is still open. */
void http_pool_free(HttpPool *pool);

void http_pool_start(HttpPool *pool, const HttpRequest *request, HttpDone done, void *data);

/* Keeps deadlines and finds connections for what waits. False once the pool is of no more use. */
bool http_pool_attend(HttpPool *pool);

/* A connection has closed for this reason. It is no longer in the pool's queues. */
void http_pool_note_closed(HttpPool *pool, const Connection *connection, bool was_opening, const char *cause,
                           const char *detail);
