#include "sink/rocketmq/request.h"

#include <json.h>
#include <openssl/evp.h>
#include <string.h>

#define GET_ROUTE 105
#define SEND_ONE 310
#define SEND_BATCH 320
#define CLIENT_VERSION 401 /* 4.9.4, the first to be answered in standard JSON */
#define RECORD_OVERHEAD 22
#define SHA1_BYTES 20

static void append_int32(GString *bytes, size_t number)
{
    uint32_t big_endian = GUINT32_TO_BE((uint32_t)number);
    g_string_append_len(bytes, (const char *)&big_endian, sizeof big_endian);
}

static void add_text(json_object *object, const char *name, const char *text)
{
    if (text != NULL)
        json_object_object_add(object, name, json_object_new_string(text));
}

/* Over the fields' values in the order of their names, which is how callers add them, and then the body. */
static void sign(json_object *fields, const char *secret, Bytes body)
{
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *mac = hmac != NULL ? EVP_MAC_CTX_new(hmac) : NULL;
    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string("digest", "SHA1", 0), OSSL_PARAM_construct_end()};
    if (mac == NULL || EVP_MAC_init(mac, (const unsigned char *)secret, strlen(secret), digest) != 1)
        g_error("OpenSSL has no HMAC-SHA1");
    json_object_iter field;
    json_object_object_foreachC(fields, field)
    {
        EVP_MAC_update(mac, (const unsigned char *)json_object_get_string(field.val),
                       (size_t)json_object_get_string_len(field.val));
    }
    EVP_MAC_update(mac, (const unsigned char *)body.data, body.length);
    unsigned char signature[SHA1_BYTES];
    size_t length = 0;
    EVP_MAC_final(mac, signature, &length, sizeof signature);
    EVP_MAC_CTX_free(mac);
    EVP_MAC_free(hmac);
    g_autofree char *text = g_base64_encode(signature, length);
    add_text(fields, "Signature", text);
}

/* `fields` has names and values in turn, sorted by name, and ends with a NULL name. A NULL value is left out. */
static GString *frame_new(const RocketSinkConfig *config, int code, int32_t id, const char *const *fields, Bytes body)
{
    json_object *named = json_object_new_object();
    add_text(named, "AccessKey", config->access_key);
    add_text(named, "SecurityToken", config->security_token);
    for (; *fields != NULL; fields += 2)
        add_text(named, fields[0], fields[1]);
    if (config->secret_key != NULL)
        sign(named, config->secret_key, body);

    g_autofree char *header =
        g_strdup_printf("{\"code\":%d,\"language\":\"OTHER\",\"version\":%d,\"opaque\":%d,\"flag\":0,\"extFields\":%s}",
                        code, CLIENT_VERSION, id, json_object_to_json_string_ext(named, JSON_C_TO_STRING_PLAIN));
    json_object_put(named);
    size_t header_length = strlen(header);
    GString *frame = g_string_sized_new(8 + header_length + body.length);
    append_int32(frame, 4 + header_length + body.length);
    append_int32(frame, header_length); /* its first byte, zero, says JSON */
    g_string_append_len(frame, header, (gssize)header_length);
    g_string_append_len(frame, body.data, (gssize)body.length);
    return frame;
}

GString *rocket_request_route(const RocketSinkConfig *config, int32_t id, const char *topic)
{
    const char *fields[] = {"topic", topic, NULL};
    return frame_new(config, GET_ROUTE, id, fields, (Bytes){"", 0});
}

static GString *send_request(const RocketSinkConfig *config, int code, int32_t id, const RocketPlace *place,
                             const char *properties, Bytes body)
{
    g_autofree char *queue_id = g_strdup_printf("%d", place->queue_id);
    g_autofree char *now_ms = g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / MILLISECOND);
    // clang-format off
    const char *fields[] = {
        "a", config->group,
        "b", place->topic,
        "c", place->may_create ? ROCKET_TEMPLATE_TOPIC : place->topic, /* a missing topic is no template for itself */
        "d", G_STRINGIFY(ROCKET_NEW_TOPIC_QUEUES),
        "e", queue_id,
        "f", "0", /* system flags */
        "g", now_ms,
        "h", "0", /* the application's flags */
        "i", properties,
        "m", code == SEND_BATCH ? "true" : "false",
        "n", place->broker_name,
        NULL,
    };
    // clang-format on
    return frame_new(config, code, id, fields, body);
}

GString *rocket_request_one(const RocketSinkConfig *config, int32_t id, const RocketPlace *place,
                            const char *properties, Bytes payload)
{
    return send_request(config, SEND_ONE, id, place, properties, payload);
}

/* Without a WAIT property, the broker answers only when its flush and replication settings are met. */
GString *rocket_request_batch(const RocketSinkConfig *config, int32_t id, const RocketPlace *place, Bytes body)
{
    return send_request(config, SEND_BATCH, id, place, NULL, body);
}

void rocket_append_record(GString *body, Bytes properties, Bytes payload)
{
    static const char MAGIC_CHECKSUM_AND_FLAGS[12] = {0};
    g_assert(properties.length <= INT16_MAX);
    append_int32(body, RECORD_OVERHEAD + payload.length + properties.length);
    g_string_append_len(body, MAGIC_CHECKSUM_AND_FLAGS, sizeof MAGIC_CHECKSUM_AND_FLAGS);
    append_int32(body, payload.length);
    g_string_append_len(body, payload.data, (gssize)payload.length);
    g_string_append_c(body, (char)(properties.length >> 8));
    g_string_append_c(body, (char)properties.length);
    g_string_append_len(body, properties.data, (gssize)properties.length);
}
