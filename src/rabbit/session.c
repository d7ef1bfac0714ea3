#include "rabbit/session.h"

#include "core/text.h"
#include "http/tls.h"

#define LEAVE_US (2 * SECOND)

bool rabbit_target_init(RabbitTarget *target, const RabbitEndpoint *endpoint, const char *role, const char *name,
                        GError **error)
{
    *target = (RabbitTarget){endpoint};
    if (endpoint->uses_tls) {
        HttpEndpoint files = {
            .ca_file = endpoint->ca_file, .cert_file = endpoint->cert_file, .key_file = endpoint->key_file};
        target->tls = tls_context_new(&files, error);
        if (target->tls == NULL)
            return false;
        SSL_CTX_set_alpn_protos(target->tls, NULL, 0); /* this is not HTTP */
    }
    target->name = g_strdup_printf("outboxd %s %s", role, name);
    return true;
}

void rabbit_target_clear(RabbitTarget *target)
{
    SSL_CTX_free(target->tls);
    g_free(target->name);
}

char *rabbit_explain(const char *cause, amqp_bytes_t said)
{
    g_autofree char *detail = text_clean(said.len > 0 ? said.bytes : "", said.len, RABBIT_MAX_SHORT_BYTES);
    return g_strdup_printf("%s: %s", cause, detail);
}

static bool fail_with(const char *cause, amqp_bytes_t said, GError **error)
{
    g_autofree char *text = rabbit_explain(cause, said);
    return outbox_fail(error, OUTBOX_ERROR_FAILED, "%s", text);
}

bool rabbit_check_open(const amqp_frame_t *frame, GError **error)
{
    if (rabbit_is_method(frame, AMQP_CONNECTION_CLOSE_METHOD)) {
        const amqp_connection_close_t *close = frame->payload.method.decoded;
        bool is_vhost = close->class_id == AMQP_CONNECTION_OPEN_METHOD >> 16 && close->reply_code == AMQP_NOT_ALLOWED;
        const char *cause = close->reply_code == AMQP_ACCESS_REFUSED ? "wrong credentials"
                            : is_vhost                               ? "virtual host refused"
                                                                     : "the broker closed the connection";
        return fail_with(cause, close->reply_text, error);
    }
    if (rabbit_is_method(frame, AMQP_CHANNEL_CLOSE_METHOD)) {
        const amqp_channel_close_t *close = frame->payload.method.decoded;
        const char *cause = close->reply_code == AMQP_ACCESS_REFUSED ? "access refused"
                            : close->reply_code == AMQP_NOT_FOUND    ? "no such exchange or queue"
                                                                     : "refused by the broker";
        return fail_with(cause, close->reply_text, error);
    }
    return true;
}

/* The method's fields, valid until the next frame is taken; or NULL. */
static void *await(Wire *wire, amqp_method_number_t id, const Patience *patience, GError **error)
{
    for (amqp_frame_t frame; wire_take(wire, &frame, error) && rabbit_check_open(&frame, error);) {
        if (rabbit_is_method(&frame, id))
            return frame.payload.method.decoded;
        if (frame.frame_type != 0)
            continue;
        if (!patience_lasts(patience)) {
            outbox_fail(error, OUTBOX_ERROR_FAILED, "timeout: the broker did not answer");
            break;
        }
        if (!wire_wait(wire, patience->wake_fd, patience->until_us, error))
            break;
    }
    return NULL;
}

void *rabbit_call(Wire *wire, amqp_method_number_t id, void *fields, amqp_method_number_t answer,
                  const Patience *patience, GError **error)
{
    wire_put_method(wire, RABBIT_CHANNEL, id, fields);
    return await(wire, answer, patience, error);
}

static void put_login(Wire *wire, const RabbitTarget *target)
{
    /* Unless asked, RabbitMQ does not tell of a refused login, an alarm, or a queue that was deleted. */
    amqp_field_value_t yes = {AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true};
    amqp_table_entry_t capabilities[] = {
        {amqp_cstring_bytes("authentication_failure_close"), yes},
        {amqp_cstring_bytes("connection.blocked"), yes},
        {amqp_cstring_bytes("consumer_cancel_notify"), yes},
    };
    amqp_table_entry_t properties[] = {
        rabbit_text_entry("product", "outboxd"),
        rabbit_text_entry("version", OUTBOXD_VERSION),
        rabbit_text_entry("connection_name", target->name),
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, .value.table = {G_N_ELEMENTS(capabilities), capabilities}}},
    };
    const RabbitEndpoint *endpoint = target->endpoint;
    g_autoptr(GString) response = g_string_new(NULL);
    if (endpoint->user != NULL) {
        g_string_append(g_string_append_c(response, '\0'), endpoint->user);
        g_string_append(g_string_append_c(response, '\0'), endpoint->password);
    }
    amqp_connection_start_ok_t login = {
        .client_properties = {G_N_ELEMENTS(properties), properties},
        .mechanism = amqp_cstring_bytes(endpoint->user != NULL ? "PLAIN" : "EXTERNAL"),
        .response = {response->len, response->str},
        .locale = amqp_cstring_bytes("en_US"),
    };
    wire_put_method(wire, 0, AMQP_CONNECTION_START_OK_METHOD, &login);
}

static bool log_in(Wire *wire, const RabbitTarget *target, const Patience *patience, GError **error)
{
    const RabbitEndpoint *endpoint = target->endpoint;
    g_autoptr(GError) silence = NULL;
    const amqp_connection_start_t *start = await(wire, AMQP_CONNECTION_START_METHOD, patience, &silence);
    if (start == NULL)
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "%s%s", silence->message,
                           endpoint->uses_tls ? "" : " (check the port, and whether it needs amqps://)");
    if (endpoint->user == NULL &&
        g_strstr_len(start->mechanisms.bytes, (gssize)start->mechanisms.len, "EXTERNAL") == NULL)
        return outbox_fail(error, OUTBOX_ERROR_FAILED,
                           "wrong credentials: the broker takes no certificate as a login, so the URL needs a user");
    put_login(wire, target);
    const amqp_connection_tune_t *offer = await(wire, AMQP_CONNECTION_TUNE_METHOD, patience, error);
    if (offer == NULL)
        return false;

    amqp_connection_tune_ok_t terms = {
        .channel_max = RABBIT_CHANNEL,
        .frame_max = offer->frame_max == 0 ? WIRE_MAX_FRAME_BYTES
                                           : CLAMP(offer->frame_max, AMQP_FRAME_MIN_SIZE, WIRE_MAX_FRAME_BYTES),
        .heartbeat =
            (uint16_t)MIN(endpoint->heartbeat_us / SECOND, offer->heartbeat > 0 ? offer->heartbeat : UINT16_MAX),
    };
    wire_tune(wire, terms.frame_max, terms.heartbeat * SECOND);
    wire_put_method(wire, 0, AMQP_CONNECTION_TUNE_OK_METHOD, &terms);
    wire_put_method(wire, 0, AMQP_CONNECTION_OPEN_METHOD,
                    &(amqp_connection_open_t){.virtual_host = amqp_cstring_bytes(endpoint->vhost)});
    return await(wire, AMQP_CONNECTION_OPEN_OK_METHOD, patience, error) != NULL;
}

Wire *rabbit_connect(const RabbitTarget *target, const Patience *patience, GError **error)
{
    const RabbitEndpoint *endpoint = target->endpoint;
    const char *reason = NULL;
    int fd = tcp_connect(endpoint->host, endpoint->port, patience, &reason);
    if (fd < 0) {
        outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot connect: %s", reason);
        return NULL;
    }
    Wire *wire = wire_new(fd, target->tls != NULL ? tls_begin(target->tls, endpoint->host, fd) : NULL);
    if (log_in(wire, target, patience, error) && rabbit_call(wire, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0},
                                                             AMQP_CHANNEL_OPEN_OK_METHOD, patience, error) != NULL)
        return wire;
    wire_free(wire);
    return NULL;
}

/* The channel goes first: RabbitMQ then has dealt with all that was sent on it, such as acknowledgements. */
void rabbit_close(Wire *wire)
{
    const Patience *patience = &(Patience){g_get_monotonic_time() + LEAVE_US, -1};
    rabbit_call(wire, AMQP_CHANNEL_CLOSE_METHOD, &(amqp_channel_close_t){.reply_code = AMQP_REPLY_SUCCESS},
                AMQP_CHANNEL_CLOSE_OK_METHOD, patience, NULL);
    wire_put_method(wire, 0, AMQP_CONNECTION_CLOSE_METHOD,
                    &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    await(wire, AMQP_CONNECTION_CLOSE_OK_METHOD, patience, NULL);
    wire_free(wire);
}
