#include "api/connections.h"

#include <openssl/crypto.h>
#include <poll.h>
#include <string.h>

#include "core/error.h"

#define IDLE_US (120 * SECOND)   /* longer than clients and load balancers keep a connection */
#define HELD_BODIES 2            /* of the largest size, in memory at once */
#define HELD_BYTES (16 * MIB)    /* and this much more */
#define SKIPPED_BYTES (64 * MIB) /* a client that is still sending would not see its refusal */
#define STREAM_BLOCK_BYTES (64 * KIB)

typedef struct {
    GList link;
    Connections *all;
    struct MHD_Connection *http;
    Seat seat;
    int64_t deadline_us;
    bool is_excess; /* it was refused a seat, and is to be closed */
    bool suspended;
    ApiCall *call;   /* or NULL; the rest is about it */
    bool dispatched; /* or refused */
    size_t body_bytes;
    char *allowed_methods;
} Connection;

static const ApiConfig *settings_of(const Connection *connection)
{
    return connection->all->config->api;
}

static void restart_clock(Connection *connection)
{
    connection->deadline_us = g_get_monotonic_time() + settings_of(connection)->timeout_us;
}

static const char *header(const Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection->http, MHD_HEADER_KIND, name);
    return value != NULL ? value : "";
}

static void start_call(Connection *connection)
{
    connection->call = call_new(connection->all->bell, connection->all->config, connection->all->services);
    connection->call->connection = connection;
    connection->all->calls++;
    restart_clock(connection);
}

static void end_call(Connection *connection)
{
    call_abandon(connection->call);
    g_clear_pointer(&connection->call, call_unref);
    g_clear_pointer(&connection->allowed_methods, g_free);
    connection->all->calls--;
    connection->all->body_bytes -= connection->body_bytes;
    connection->body_bytes = 0;
    connection->dispatched = false;
    connection->deadline_us = g_get_monotonic_time() + IDLE_US;
}

/* The reference that the answer gives up. */
static ApiCall *dispatch(Connection *connection)
{
    connection->dispatched = true;
    return call_ref(connection->call);
}

/* Both are padded to one size, so the time tells neither the token's bytes nor its length. */
static bool has_token(const Connection *connection)
{
    const char *given = MHD_lookup_connection_value(connection->http, MHD_HEADER_KIND, "Authorization");
    if (given == NULL || g_ascii_strncasecmp(given, "Bearer ", strlen("Bearer ")) != 0)
        return false;
    char padded[API_TOKEN_BYTES] = {0};
    given += strlen("Bearer ");
    return g_strlcpy(padded, given + strspn(given, " "), sizeof padded) < sizeof padded &&
           CRYPTO_memcmp(padded, settings_of(connection)->token, sizeof padded) == 0;
}

static bool take_seat(Connection *connection)
{
    size_t limit = (size_t)settings_of(connection)->max_connections;
    connection->is_excess = !seats_trust(&connection->all->seats, &connection->seat, limit);
    return !connection->is_excess;
}

/* Refuses the call unless its body may grow to that size. */
static bool admit_bytes(Connection *connection, uint64_t size)
{
    size_t limit = (size_t)settings_of(connection)->max_body_mib * MIB;
    if (size > limit)
        api_refuse(dispatch(connection), 413, "the body is too large: the limit is %zu MiB", limit / MIB);
    else if (connection->all->body_bytes - connection->body_bytes + size > HELD_BODIES * limit + HELD_BYTES)
        api_refuse(dispatch(connection), 503, "too many large bodies are being read, and nothing was done");
    return !connection->dispatched;
}

typedef struct {
    ApiCall *call;
    GError *error;
} Query;

static enum MHD_Result read_argument(void *data, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    Query *query = data;
    bool is_stray_separator = name[0] == '\0' && value == NULL;
    return is_stray_separator || fields_read_query(query->call, name, value, &query->error) ? MHD_YES : MHD_NO;
}

static void read_target(Connection *connection, const char *path)
{
    Query query = {connection->call};
    /* Browsers and monitors add arguments of their own to what needs no token. */
    if (fields_read_path(query.call, path, &query.error) && !query.call->endpoint->needs_no_token)
        MHD_get_connection_values(connection->http, MHD_GET_ARGUMENT_KIND, read_argument, &query);
    if (query.error != NULL)
        api_fail(dispatch(connection), query.error);
    g_clear_error(&query.error);
}

static void read_head(Connection *connection, const char *method, const char *path, uint64_t length)
{
    const ApiEndpoint *endpoint = connection->call->endpoint = router_find(method, path);
    bool is_open = endpoint != NULL && endpoint->needs_no_token;
    if (!is_open && !has_token(connection))
        api_refuse(dispatch(connection), 401, "the token is missing or wrong\nhint: send Authorization: Bearer TOKEN");
    else if (!is_open && !take_seat(connection))
        api_refuse(dispatch(connection), 503, "too many connections, and nothing was done");
    else if (endpoint == NULL && (connection->allowed_methods = router_methods(path)) != NULL)
        api_refuse(dispatch(connection), 405, "this path takes only %s", connection->allowed_methods);
    else if (endpoint == NULL)
        api_refuse(dispatch(connection), 404, "there is no such path\nhint: /openapi.json lists them");
    else if (header(connection, "Content-Encoding")[0] != '\0')
        api_refuse(dispatch(connection), 415, "the body must not have a Content-Encoding");
    else if (admit_bytes(connection, length))
        read_target(connection, path);
}

static void read_body(Connection *connection, const char *data, size_t size)
{
    ApiCall *call = connection->call;
    if (connection->dispatched || call->endpoint->needs_no_token ||
        !admit_bytes(connection, connection->body_bytes + size))
        return;
    if (call->received == NULL)
        call->received = g_string_sized_new(size);
    g_string_append_len(call->received, data, (gssize)size);
    connection->body_bytes += size;
    connection->all->body_bytes += size;
}

static void run_handler(Connection *connection)
{
    ApiCall *call = dispatch(connection);
    g_autoptr(GError) error = NULL;
    restart_clock(connection);
    if (!fields_read_body(call, &error))
        api_fail(call, error);
    else if (call->endpoint->lane == API_LANE_NONE)
        call->endpoint->handle(call);
    else
        lanes_submit(connection->all->lanes, call);
}

static void suspend(Connection *connection)
{
    connection->suspended = true;
    MHD_suspend_connection(connection->http);
}

static void resume(Connection *connection)
{
    connection->suspended = false;
    restart_clock(connection);
    MHD_resume_connection(connection->http);
}

static ssize_t read_stream(void *data, G_GNUC_UNUSED uint64_t position, char *buffer, size_t size)
{
    Connection *connection = data;
    ApiCall *call = connection->call;
    bool ended = false;
    size = call_read_stream(call, buffer, size, &ended);
    restart_clock(connection);
    if (ended && !call->stream->broke)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (ended || call->should_stop)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (size == 0)
        suspend(connection);
    return (ssize_t)size;
}

static enum MHD_Result respond(Connection *connection)
{
    const ApiCall *call = connection->call;
    size_t size = 0;
    const void *content = call->content != NULL ? g_bytes_get_data(call->content, &size) : NULL;
    struct MHD_Response *response =
        call->stream != NULL
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, connection, NULL)
            : MHD_create_response_from_buffer(size, (void *)content, MHD_RESPMEM_PERSISTENT);
    if (response == NULL)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", call->media_type);
    for (const char *const *each = call->headers; each != NULL && *each != NULL; each += 2)
        MHD_add_response_header(response, each[0], each[1]);
    if (call->endpoint != NULL && call->endpoint->method[0] == 'G' &&
        MHD_get_response_header(response, "Cache-Control") == NULL)
        MHD_add_response_header(response, "Cache-Control", "no-store");
    if (connection->allowed_methods != NULL)
        MHD_add_response_header(response, "Allow", connection->allowed_methods);
    if (connection->is_excess || connection->all->stopping)
        MHD_add_response_header(response, "Connection", "close");
    enum MHD_Result queued = MHD_queue_response(connection->http, (unsigned)call->status, response);
    MHD_destroy_response(response);
    return queued;
}

/* Called for the headers, for each piece of the body, at its end, and again after each resumption. */
static enum MHD_Result on_request(G_GNUC_UNUSED void *data, struct MHD_Connection *http, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version, const char *piece,
                                  size_t *size, void **state)
{
    Connection *connection = *state;
    if (connection == NULL) {
        connection = *state = MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        uint64_t length = g_ascii_strtoull(header(connection, "Content-Length"), NULL, 10);
        start_call(connection);
        read_head(connection, method, path, length);
        bool skips_body = connection->dispatched && (length > SKIPPED_BYTES || header(connection, "Expect")[0] != '\0');
        return skips_body ? respond(connection) : MHD_YES;
    }
    if (*size > 0) {
        read_body(connection, piece, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!connection->dispatched)
        run_handler(connection);
    if (connection->call->answered)
        return respond(connection);
    suspend(connection);
    return MHD_YES;
}

static void on_completed(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *http, void **state,
                         G_GNUC_UNUSED enum MHD_RequestTerminationCode reason)
{
    if (*state != NULL)
        end_call(g_steal_pointer(state));
}

static void on_connection(void *data, struct MHD_Connection *http, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    Connections *all = data;
    Connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (connection->call != NULL)
            end_call(connection);
        seats_leave(&all->seats, &connection->seat);
        g_queue_unlink(&all->open, &connection->link);
        g_free(connection);
        return;
    }
    connection = *state = g_new(Connection, 1);
    *connection = (Connection){{connection}, all, http};
    int socket = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    seats_enter(&all->seats, &connection->seat, socket, (size_t)all->config->api->max_connections);
    restart_clock(connection);
    g_queue_push_tail_link(&all->open, &connection->link);
}

/* Decoded before routing, %2F would split a segment and %00 would cut it short. */
static size_t keep_escapes(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *http, char *text)
{
    return strlen(text);
}

struct MHD_Daemon *connections_serve(Connections *connections, int socket, unsigned flags,
                                     struct MHD_OptionItem *options)
{
    // clang-format off
    return MHD_start_daemon(flags | MHD_USE_EPOLL | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME, 0,
                            NULL, NULL, on_request, NULL,
                            MHD_OPTION_LISTEN_SOCKET, socket,
                            MHD_OPTION_CONNECTION_LIMIT, 2 * API_MAX_CONNECTIONS,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, connections,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
                            MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
                            MHD_OPTION_ARRAY, options,
                            MHD_OPTION_END);
    // clang-format on
}

void connections_wake(ApiCall *call)
{
    Connection *connection = call->connection;
    if (connection != NULL && connection->suspended)
        resume(connection);
}

/* Another call takes its place, since whoever has this one may still answer it. */
static void stop_waiting(Connection *connection, int status, const char *reason)
{
    if (connection->call->answered) {
        connection->call->should_stop = true;
    } else {
        end_call(connection);
        start_call(connection);
        api_refuse(dispatch(connection), status, "%s; the call may or may not take effect", reason);
    }
    resume(connection);
}

static bool has_hung_up(const Connection *connection)
{
    return poll(&(struct pollfd){connection->seat.socket, POLLRDHUP}, 1, 0) > 0;
}

void connections_sweep(Connections *connections)
{
    int64_t now_us = g_get_monotonic_time();
    for (const GList *link = connections->open.head; link != NULL; link = link->next) {
        Connection *connection = link->data;
        ApiCall *call = connection->call;
        bool is_late = now_us >= connection->deadline_us;
        if (!connection->suspended) {
            if (is_late)
                shutdown(connection->seat.socket, SHUT_RDWR);
        } else if (call->endpoint->lane == API_LANE_LONG) {
            call->should_stop = call->should_stop || connections->stopping || has_hung_up(connection);
        } else if (is_late && !call->endpoint->keeps_own_time) {
            stop_waiting(connection, 504, "there was no answer within api.timeout");
        }
    }
}

bool connections_give_up(Connections *connections)
{
    bool found = false;
    for (const GList *link = connections->open.head; link != NULL; link = link->next) {
        if (((Connection *)link->data)->suspended) {
            stop_waiting(link->data, 503, "the server is stopping");
            found = true;
        }
    }
    return found;
}
