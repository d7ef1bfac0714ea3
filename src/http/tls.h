/* TLS 1.2 or later, always verified. */
#pragma once

#include <openssl/ssl.h>

#include "config/config.h"

/* Reads the endpoint's certificates. Errors are OUTBOX_ERROR_USAGE. */
SSL_CTX *tls_context_new(const HttpEndpoint *endpoint, GError **error);

/* A session on the socket, before its handshake. The host is a name or an address. */
SSL *tls_begin(SSL_CTX *context, const char *host, int fd);

/*
 * Results and errno are as for a system call, and EPROTO is a fault in TLS itself. After EAGAIN, SSL_want_write tells
 * what to wait for. With a NULL session, reading and writing use the plain socket.
 */
ssize_t tls_shake_hands(SSL *tls);
ssize_t tls_read(SSL *tls, int fd, char *buffer, size_t size);
ssize_t tls_write(SSL *tls, int fd, const char *data, size_t length);

bool tls_chose_http2(const SSL *tls);

/* Why the last call on this thread failed. */
const char *tls_explain(const SSL *tls);
