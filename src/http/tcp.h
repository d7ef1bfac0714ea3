/* TCP connections through libcurl, which looks up names, tries their addresses and speaks to proxies. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

CURLM *tcp_multi_new(void);

/* Adds a handle that only connects to the URL's host. `proxy` is empty for none; `data` is its CURLINFO_PRIVATE. */
CURL *tcp_start(CURLM *multi, const char *url, const char *proxy, void *data);

/* Why such a handle failed, as static text. */
const char *tcp_explain(CURL *easy, CURLcode code);

/* Once it has ended: a non-blocking socket that outlives it, or -1 and a static reason. */
int tcp_take_socket(CURL *easy, CURLcode code, const char **reason);

/* How long to wait. */
typedef struct {
    int64_t until_us;            /* monotonic */
    int wake_fd;                 /* readable when there is cause to ask `goes_on`; or -1 */
    bool (*goes_on)(void *data); /* NULL: always */
    void *data;
} Patience;

bool patience_lasts(const Patience *patience);

/* All of the above with no proxy, for a thread that has nothing else to do meanwhile. */
int tcp_connect(const char *host, int port, const Patience *patience, const char **reason);
