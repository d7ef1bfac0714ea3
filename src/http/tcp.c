/* libcurl does the work, because getaddrinfo has no deadline. */
#include "http/tcp.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>

#include "core/units.h"

static void *start_curl(G_GNUC_UNUSED void *unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

CURLM *tcp_multi_new(void)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_curl, NULL);
    return curl_multi_init();
}

CURL *tcp_start(CURLM *multi, const char *url, const char *proxy, void *data)
{
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_PRIVATE, data);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise giving up waits for the name lookup. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    if (curl_multi_add_handle(multi, easy) != CURLM_OK)
        g_error("out of memory while connecting");
    return easy;
}

/* libcurl's detailed text is of no use here: it can quote a proxy's URL, password and all. */
const char *tcp_explain(CURL *easy, CURLcode code)
{
    long os_error = 0;
    curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_error);
    return code == CURLE_COULDNT_CONNECT && os_error != 0 ? g_strerror((int)os_error) : curl_easy_strerror(code);
}

int tcp_take_socket(CURL *easy, CURLcode code, const char **reason)
{
    if (code != CURLE_OK) {
        *reason = tcp_explain(easy, code);
        return -1;
    }
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    int fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        *reason = g_strerror(errno);
    return fd;
}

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

int tcp_connect(const char *host, int port, const Patience *patience, const char **reason)
{
    g_autofree char *url = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, host, port, "/", NULL, NULL);
    CURLM *multi = tcp_multi_new();
    CURL *easy = tcp_start(multi, url, "", NULL);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)MAX((patience->until_us - g_get_monotonic_time()) / MILLISECOND, 1));
    int fd = tcp_take_socket(easy, await_connection(multi, patience), reason);
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    return fd;
}
