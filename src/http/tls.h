/* TLS 1.2 or later, always verified. */
#pragma once

#include <openssl/ssl.h>

#include "config/config.h"

/* Reads the endpoint's certificates. Errors are OUTBOX_ERROR_USAGE. */
SSL_CTX *tls_context_new(const HttpEndpoint *endpoint, GError **error);

/* A session on the socket, before its handshake. The host is a name or an address. */
SSL *tls_begin(SSL_CTX *context, const char *host, int fd);

bool tls_chose_http2(const SSL *tls);

/* Why the last call on this thread failed. */
const char *tls_explain(const SSL *tls);
