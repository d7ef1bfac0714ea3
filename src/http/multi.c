#include "http/multi.h"

#include <openssl/ssl.h>
#include <string.h>
#include <sys/epoll.h>

#include "core/text.h"

struct Multi {
    Pool *pool;
    CURLM *handle;
    GHashTable *sockets; /* by descriptor */
};

typedef struct {
    Watch watch;
    Multi *multi;
} Socket;

static void drive(Multi *multi, curl_socket_t fd, int events)
{
    int count = 0;
    curl_multi_socket_action(multi->handle, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count)) != NULL;) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        Transfer *transfer = (Transfer *)private;
        transfer->ended(transfer, message->data.result);
    }
}

static void socket_ready(Watch *watch, uint32_t events)
{
    drive(((Socket *)watch)->multi, watch->fd,
          (events & ~EPOLLOUT ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static void retire_socket(void *data)
{
    Socket *socket = data;
    loop_retire(socket->multi->pool->loop, &socket->watch);
}

static int set_socket(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int wanted, void *data, G_GNUC_UNUSED void *unused)
{
    Multi *multi = data;
    if (wanted == CURL_POLL_REMOVE || wanted == CURL_POLL_NONE) {
        g_hash_table_remove(multi->sockets, &fd);
        return 0;
    }
    Socket *socket = g_hash_table_lookup(multi->sockets, &fd);
    if (socket == NULL) {
        socket = g_new(Socket, 1);
        *socket = (Socket){.watch = {.fd = fd, .ready = socket_ready}, .multi = multi};
        g_hash_table_insert(multi->sockets, &socket->watch.fd, socket);
    }
    loop_watch(multi->pool->loop, &socket->watch,
               (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int set_timer(G_GNUC_UNUSED CURLM *handle, long wait_ms, void *data)
{
    Pool *pool = data;
    pool->multi_due_us = wait_ms < 0 ? NEVER : g_get_monotonic_time() + wait_ms * MILLISECOND;
    loop_wake_by(pool->loop, pool->multi_due_us);
    return 0;
}

static Multi *multi_new(Pool *pool)
{
    Multi *multi = g_new(Multi, 1);
    *multi = (Multi){pool, curl_multi_init(), g_hash_table_new_full(g_int_hash, g_int_equal, NULL, retire_socket)};
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETFUNCTION, set_socket);
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERDATA, pool);
    /* By default the number kept follows the requests now open, so that every lull would close connections. */
    curl_multi_setopt(multi->handle, CURLMOPT_MAXCONNECTS, (long)G_MAXINT);
    return multi;
}

void multi_tick(Multi *multi)
{
    multi->pool->multi_due_us = NEVER;
    drive(multi, CURL_SOCKET_TIMEOUT, 0);
    /* libcurl does not repeat a time that it has given before, even if that is still to come. */
    long wait_ms = -1;
    curl_multi_timeout(multi->handle, &wait_ms);
    set_timer(multi->handle, wait_ms, multi->pool);
}

void multi_free(Multi *multi)
{
    curl_multi_cleanup(multi->handle);
    g_hash_table_unref(multi->sockets);
    g_free(multi);
}

static CURLcode use_trust(G_GNUC_UNUSED CURL *easy, void *context, void *trust)
{
    return SSL_CTX_set1_verify_cert_store(context, trust) == 1 ? CURLE_OK : CURLE_OUT_OF_MEMORY;
}

void transfer_init(Transfer *transfer, const HttpTarget *target, void (*ended)(Transfer *, CURLcode))
{
    CURL *easy = curl_easy_init();
    *transfer = (Transfer){.easy = easy, .ended = ended};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_URL, target->url);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise giving up on a request waits for its name lookup, and every other request with it. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)(IDLE_LIMIT_US / SECOND));
    if (target->direct)
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (target->trust == NULL)
        return;
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, use_trust);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, target->trust);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, target->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, target->key_file);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

void transfer_start(Transfer *transfer, Exchange *exchange)
{
    Pool *pool = exchange->pool;
    if (pool->multi == NULL)
        pool->multi = multi_new(pool);
    transfer->exchange = exchange;
    if (curl_multi_add_handle(pool->multi->handle, transfer->easy) != CURLM_OK)
        transfer->ended(transfer, CURLE_FAILED_INIT);
}

void transfer_stop(Transfer *transfer)
{
    curl_multi_remove_handle(transfer->exchange->pool->multi->handle, transfer->easy);
}

/* libcurl's detailed text is used only for TLS: elsewhere it can quote a proxy's URL, password and all. */
void transfer_fail(const Transfer *transfer, CURLcode code)
{
    Exchange *exchange = transfer->exchange;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CONNECT_ERROR || code == CURLE_SSL_CERTPROBLEM ||
        (code == CURLE_RECV_ERROR && g_str_has_prefix(transfer->error, "OpenSSL SSL_read: OpenSSL"))) {
        g_autofree char *detail = text_clean(transfer->error, strlen(transfer->error), CURL_ERROR_SIZE);
        exchange_fail(exchange, "TLS failed", detail);
        return;
    }
    long os_error = 0;
    if (code == CURLE_COULDNT_CONNECT)
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    if (!exchange->sent)
        exchange_fail(exchange, CAUSE_NO_CONNECTION,
                      os_error != 0 ? g_strerror((int)os_error) : curl_easy_strerror(code));
    else if (code == CURLE_WEIRD_SERVER_REPLY || code == CURLE_UNSUPPORTED_PROTOCOL)
        exchange_fail(exchange, CAUSE_BAD_ANSWER, "it is not HTTP");
    else
        exchange_fail(exchange, CAUSE_LOST, curl_easy_strerror(code));
}
