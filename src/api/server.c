#include "api/server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/connections.h"
#include "core/error.h"

#define SWEEP_US (250 * MILLISECOND)
#define LAST_CALLS_US (10 * SECOND)

struct Server {
    int socket;
    char *address;
    char *certificate; /* PEM; both are NULL without TLS */
    char *key;
    struct MHD_Daemon *daemon;
    GThread *thread;
    Connections connections;
    _Atomic(Config *) next_config;
    atomic_bool stop_was_asked;
};

static int listen_on(const ApiConfig *settings, GError **error)
{
    const struct sockaddr *address = (const struct sockaddr *)&settings->listen.address;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address, settings->listen.length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int failure = errno;
    if (fd >= 0)
        close(fd);
    outbox_fail(error, OUTBOX_ERROR_FAILED, "the API cannot listen on %s: %s\nhint: %s", settings->listen.text,
                g_strerror(failure),
                failure == EADDRINUSE
                    ? "give each instance on a host a port of its own in api.listen"
                    : "api.listen must be an address of this host, and a port that this user may use");
    return -1;
}

static bool read_pem(const char *setting, const char *path, char **text, GError **error)
{
    g_autoptr(GError) failure = NULL;
    return path == NULL || g_file_get_contents(path, text, NULL, &failure) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "api.%s: %s", setting, failure->message);
}

static bool open_daemon(Server *server, GError **error)
{
    bool tls = server->certificate != NULL;
    struct MHD_OptionItem options[] = {
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, server->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END},
    };
    server->daemon = connections_serve(&server->connections, server->socket, tls ? MHD_USE_TLS : 0, options);
    if (server->daemon != NULL)
        return true;
    server->socket = -1; /* libmicrohttpd has closed it */
    if (!tls)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot start the API: %s", g_strerror(errno));
    return outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "api.cert_file and api.key_file are not a certificate and its key\n"
                       "hint: both must be PEM, and the key must have no passphrase");
}

static bool open_socket(Server *server, const ApiConfig *settings, const Server *same_address, GError **error)
{
    if (same_address == NULL)
        return (server->socket = listen_on(settings, error)) >= 0;
    return (server->socket = fcntl(same_address->socket, F_DUPFD_CLOEXEC, 0)) >= 0 ||
           outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot start the API: %s", g_strerror(errno));
}

Server *server_open(Services *services, const ApiConfig *settings, Server *previous, GError **error)
{
    Server *server = g_atomic_rc_box_new0(Server);
    server->socket = -1;
    server->address = g_strdup(settings->listen.text);
    server->connections.services = services;
    if (previous != NULL && !g_str_equal(previous->address, server->address))
        previous = NULL;
    bool has_files = read_pem("cert_file", settings->cert_file, &server->certificate, error) &&
                     read_pem("key_file", settings->key_file, &server->key, error);
    bool is_same = has_files && previous != NULL && g_strcmp0(previous->certificate, server->certificate) == 0 &&
                   g_strcmp0(previous->key, server->key) == 0;
    if (has_files && !is_same && (server->connections.bell = bell_new(error)) != NULL &&
        open_socket(server, settings, previous, error) && open_daemon(server, error))
        return server;
    server_close(server);
    return is_same ? g_atomic_rc_box_acquire(previous) : NULL;
}

/* Without the first step, libmicrohttpd would shut the socket down for a server that shares it. */
static void stop_listening(Server *server)
{
    if (server->socket < 0)
        return;
    if (server->daemon != NULL)
        MHD_quiesce_daemon(server->daemon);
    close(server->socket);
    server->socket = -1;
}

static void wait_for_work(const Server *server, int64_t until_us)
{
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    bool has_work = MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES && wait_ms == 0;
    if (has_work || !bell_doze(server->connections.bell))
        return;
    struct pollfd watched[] = {
        {bell_fd(server->connections.bell), POLLIN},
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
    };
    poll(watched, G_N_ELEMENTS(watched), (int)(MAX(until_us - g_get_monotonic_time(), 0) / MILLISECOND) + 1);
    if (watched[0].revents != 0)
        eventfd_read(watched[0].fd, &(eventfd_t){0});
}

static void take_config(Server *server)
{
    if (server->next_config == NULL)
        return;
    g_clear_pointer(&server->connections.config, config_unref);
    server->connections.config = atomic_exchange(&server->next_config, NULL);
}

static void *serve(void *data)
{
    Server *server = data;
    Connections *connections = &server->connections;
    g_autoptr(GPtrArray) rung = g_ptr_array_new_with_free_func((GDestroyNotify)call_unref);
    int64_t sweep_at_us = 0;
    int64_t give_up_at_us = NEVER;
    for (;; wait_for_work(server, sweep_at_us)) {
        rung = bell_take(connections->bell, rung);
        for (guint i = 0; i < rung->len; i++)
            connections_wake(rung->pdata[i]);
        g_ptr_array_set_size(rung, 0);
        take_config(server);
        connections->stopping = server->stop_was_asked;
        MHD_run(server->daemon);
        int64_t now_us = g_get_monotonic_time();
        if (connections->stopping && give_up_at_us == NEVER) {
            stop_listening(server);
            give_up_at_us = now_us + LAST_CALLS_US;
        }
        if (now_us >= sweep_at_us) {
            connections_sweep(connections);
            lanes_tidy(connections->lanes);
            sweep_at_us = now_us + SWEEP_US;
        }
        if (connections->stopping && (connections->calls == 0 || now_us >= give_up_at_us))
            break;
    }
    while (connections_give_up(connections))
        MHD_run(server->daemon);
    return NULL;
}

void server_start(Server *server, Config *config)
{
    Config *overtaken = atomic_exchange(&server->next_config, config_ref(config));
    g_clear_pointer(&overtaken, config_unref);
    if (server->thread != NULL)
        return;
    server->connections.lanes = lanes_new();
    server->thread = g_thread_new("api", serve, server);
    g_message("the API listens on %s://%s", server->certificate != NULL ? "https" : "http", server->address);
}

static void server_clear(void *data)
{
    Server *server = data;
    Connections *connections = &server->connections;
    if (server->thread != NULL) {
        server->stop_was_asked = true;
        bell_ring(connections->bell, NULL);
        g_thread_join(server->thread);
    }
    stop_listening(server);
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_clear_pointer(&connections->lanes, lanes_free);
    if (connections->bell != NULL) {
        bell_close(connections->bell);
        bell_unref(connections->bell);
    }
    take_config(server);
    g_clear_pointer(&connections->config, config_unref);
    g_free(server->address);
    g_free(server->certificate);
    g_free(server->key);
}

void server_close(Server *server)
{
    g_atomic_rc_box_release_full(server, server_clear);
}
