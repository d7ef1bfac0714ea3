#include "http/dial.h"

#include <sys/epoll.h>

#include "http/tcp.h"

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

static void finish(Dial *dial, CURLcode code)
{
    const char *reason = NULL;
    int fd = tcp_take_socket(dial->easy, code, &reason);
    long proxy_status = 0;
    curl_easy_getinfo(dial->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    g_autofree char *refusal =
        code != CURLE_OK && proxy_status != 0 ? g_strdup_printf("the proxy answered %ld", proxy_status) : NULL;
    Dial ended = *dial;
    dial_cancel(dial);
    ended.done(fd, refusal != NULL ? refusal : reason, ended.data);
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

Dialer *dialer_new(HttpLoop *loop)
{
    Dialer *dialer = g_new(Dialer, 1);
    *dialer =
        (Dialer){loop, tcp_multi_new(), g_hash_table_new_full(g_int_hash, g_int_equal, NULL, retire_socket), NEVER};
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
    *dial = (Dial){dialer, tcp_start(dialer->multi, target->address, target->proxy, dial), done, data};
    dialer->dials++;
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
