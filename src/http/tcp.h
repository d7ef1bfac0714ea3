/* TCP connections for a thread that may wait, such as a broker's. */
#pragma once

#include <stdint.h>

/*
 * Looks up the host, which is a name or an address, and tries its addresses, with no proxy. It gives up at the
 * monotonic deadline, or once stop_fd is readable. Returns a non-blocking socket, or -1 and a static reason.
 */
int tcp_connect(const char *host, int port, int64_t deadline_us, int stop_fd, const char **reason);
