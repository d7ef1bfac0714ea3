#include "http/dial.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>

#define CROWD 64 /* libcurl takes some 30 KB for each dial, and gets slower with their number */

struct Dialer {
    HttpLoop *loop;
    CURLM *multi;
    GHashTable *sockets; /* by descriptor */
    int64_t due_us;
    unsigned dials;
};

struct Dial {
    Dialer *dialer;
    CURL *easy;
    DialDone done;
    void *data;
};

typedef struct {
    Watch watch;
    Dialer *dialer;
} Socket;

/* libcurl's detailed text is of no use here: it can quote a proxy's URL, password and all. */
static char *explain(CURL *easy, CURLcode code)
{
    long proxy_status = 0;
    long os_error = 0;
    curl_easy_getinfo(easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_error);
    if (proxy_status != 0)
        return g_strdup_printf("the proxy answered %ld", proxy_status);
    return g_strdup(code == CURLE_COULDNT_CONNECT && os_error != 0 ? g_strerror((int)os_error)
                                                                   : curl_easy_strerror(code));
}

static void finish(Dial *dial, CURLcode code)
{
    int fd = -1;
    g_autofree char *reason = NULL;
    if (code == CURLE_OK) {
        curl_socket_t socket = CURL_SOCKET_BAD;
        curl_easy_getinfo(dial->easy, CURLINFO_ACTIVESOCKET, &socket);
        fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
        reason = fd < 0 ? g_strdup(g_strerror(errno)) : NULL;
    } else {
        reason = explain(dial->easy, code);
    }
    Dial ended = *dial;
    dial_cancel(dial);
    ended.done(fd, reason, ended.data);
}

static void drive(Dialer *dialer, curl_socket_t fd, int events)
{
    int count = 0;
    curl_multi_socket_action(dialer->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(dialer->multi, &count)) != NULL;) {
        char *dial = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &dial);
        finish((Dial *)dial, message->data.result);
    }
}

static void socket_ready(Watch *watch, uint32_t events)
{
    drive(((Socket *)watch)->dialer, watch->fd,
          (events & ~EPOLLOUT ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static void retire_socket(void *data)
{
    Socket *socket = data;
    loop_retire(socket->dialer->loop, &socket->watch);
}

static int set_socket(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int wanted, void *data, G_GNUC_UNUSED void *unused)
{
    Dialer *dialer = data;
    if (wanted == CURL_POLL_REMOVE || wanted == CURL_POLL_NONE) {
        g_hash_table_remove(dialer->sockets, &fd);
        return 0;
    }
    Socket *socket = g_hash_table_lookup(dialer->sockets, &fd);
    if (socket == NULL) {
        socket = g_new(Socket, 1);
        *socket = (Socket){.watch = {.fd = fd, .ready = socket_ready}, .dialer = dialer};
        g_hash_table_insert(dialer->sockets, &socket->watch.fd, socket);
    }
    loop_watch(dialer->loop, &socket->watch,
               (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int set_timer(G_GNUC_UNUSED CURLM *multi, long wait_ms, void *data)
{
    Dialer *dialer = data;
    dialer->due_us = wait_ms < 0 ? NEVER : g_get_monotonic_time() + wait_ms * MILLISECOND;
    loop_wake_by(dialer->loop, dialer->due_us);
    return 0;
}

static void *start_curl(G_GNUC_UNUSED void *unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

Dialer *dialer_new(HttpLoop *loop)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_curl, NULL);

    Dialer *dialer = g_new(Dialer, 1);
    *dialer =
        (Dialer){loop, curl_multi_init(), g_hash_table_new_full(g_int_hash, g_int_equal, NULL, retire_socket), NEVER};
    curl_multi_setopt(dialer->multi, CURLMOPT_SOCKETFUNCTION, set_socket);
    curl_multi_setopt(dialer->multi, CURLMOPT_SOCKETDATA, dialer);
    curl_multi_setopt(dialer->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(dialer->multi, CURLMOPT_TIMERDATA, dialer);
    return dialer;
}

void dialer_free(Dialer *dialer)
{
    curl_multi_cleanup(dialer->multi);
    g_hash_table_unref(dialer->sockets);
    g_free(dialer);
}

void dialer_attend(Dialer *dialer)
{
    if (dialer->due_us > loop_now(dialer->loop)) {
        loop_wake_by(dialer->loop, dialer->due_us);
        return;
    }
    drive(dialer, CURL_SOCKET_TIMEOUT, 0);
    /* libcurl does not repeat a time that it has given before, even if that is still to come. */
    long wait_ms = -1;
    curl_multi_timeout(dialer->multi, &wait_ms);
    set_timer(dialer->multi, wait_ms, dialer);
}

Dial *dial_start(Dialer *dialer, const HttpTarget *target, DialDone done, void *data)
{
    Dial *dial = g_new(Dial, 1);
    *dial = (Dial){dialer, curl_easy_init(), done, data};
    dialer->dials++;
    curl_easy_setopt(dial->easy, CURLOPT_PRIVATE, dial);
    curl_easy_setopt(dial->easy, CURLOPT_URL, target->address);
    curl_easy_setopt(dial->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(dial->easy, CURLOPT_PROXY, target->proxy);
    curl_easy_setopt(dial->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(dial->easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(dial->easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise cancelling waits for the name lookup, and every other request with it. */
    curl_easy_setopt(dial->easy, CURLOPT_QUICK_EXIT, 1L);
    if (curl_multi_add_handle(dialer->multi, dial->easy) != CURLM_OK)
        g_error("out of memory while connecting");
    return dial;
}

bool dialer_is_crowded(const Dialer *dialer)
{
    return dialer->dials >= CROWD;
}

void dial_cancel(Dial *dial)
{
    dial->dialer->dials--;
    curl_multi_remove_handle(dial->dialer->multi, dial->easy);
    curl_easy_cleanup(dial->easy);
    g_free(dial);
}
