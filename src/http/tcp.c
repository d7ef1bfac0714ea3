/* libcurl does the work, because getaddrinfo has no deadline. */
#include "http/tcp.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>

#include "core/units.h"

bool patience_lasts(const Patience *patience)
{
    return (patience->goes_on == NULL || patience->goes_on(patience->data)) &&
           g_get_monotonic_time() < patience->until_us;
}

static CURLcode await_connection(CURLM *multi, const Patience *patience)
{
    while (patience_lasts(patience)) {
        int count = 0;
        curl_multi_perform(multi, &count);
        const CURLMsg *message = curl_multi_info_read(multi, &count);
        if (message != NULL)
            return message->data.result;
        curl_multi_poll(multi, &(struct curl_waitfd){patience->wake_fd, CURL_WAIT_POLLIN, 0}, 1, 1000, NULL);
    }
    return CURLE_OPERATION_TIMEDOUT;
}

static int take_socket(CURL *easy, CURLcode code, const char **reason)
{
    if (code != CURLE_OK) {
        long os_error = 0;
        curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_error);
        *reason = code == CURLE_COULDNT_CONNECT && os_error != 0 ? g_strerror((int)os_error) : curl_easy_strerror(code);
        return -1;
    }
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    int fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        *reason = g_strerror(errno);
    return fd;
}

int tcp_connect(const char *host, int port, const Patience *patience, const char **reason)
{
    g_autofree char *url = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, host, port, "/", NULL, NULL);
    CURL *easy = curl_easy_init();
    CURLM *multi = curl_multi_init();
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)MAX((patience->until_us - g_get_monotonic_time()) / MILLISECOND, 1));
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise giving up waits for the name lookup. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    if (curl_multi_add_handle(multi, easy) != CURLM_OK)
        g_error("out of memory while connecting");
    int fd = take_socket(easy, await_connection(multi, patience), reason);
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    return fd;
}
