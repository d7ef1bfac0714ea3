/* The `api` section. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#define API_TOKEN_BYTES 257 /* with at least one NUL */
#define API_MAX_CONNECTIONS 100000

typedef struct {
    char *text;
    struct sockaddr_storage address;
    socklen_t length;
} ListenAddress;

typedef struct {
    ListenAddress listen;
    char token[API_TOKEN_BYTES]; /* padded with NULs */
    char *cert_file;             /* both, or neither */
    char *key_file;
    int64_t max_connections;
    int64_t max_body_mib;
    int64_t timeout_us;
} ApiConfig;
