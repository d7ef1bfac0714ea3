/* TCP connections for a thread that may wait, such as a broker's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How long to wait. */
typedef struct {
    int64_t until_us;            /* monotonic */
    int wake_fd;                 /* readable when there is cause to ask `goes_on`; or -1 */
    bool (*goes_on)(void *data); /* NULL: always */
    void *data;
} Patience;

bool patience_lasts(const Patience *patience);

/*
 * Looks up the host, which is a name or an address, and tries its addresses, with no proxy. Returns a non-blocking
 * socket, or -1 and a static reason.
 */
int tcp_connect(const char *host, int port, const Patience *patience, const char **reason);
