#include <netdb.h>
#include <string.h>

#include "config/values.h"

#define TOKEN_MIN_BYTES 16

/* Names are not looked up: the config is read on a thread that must not wait for the network. */
static bool parse_address(const char *text, ListenAddress *listen)
{
    const char *colon = strrchr(text, ':');
    if (colon == NULL || !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, NULL, NULL))
        return false;
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(text + bracketed, (size_t)(colon - text) - (bracketed ? 2 : 0));
    const char *numeric = g_str_equal(host, "localhost") ? "127.0.0.1" : host;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_family = bracketed ? AF_INET6 : AF_INET};
    struct addrinfo *found = NULL;
    if (getaddrinfo(numeric, colon + 1, &hints, &found) != 0)
        return false;
    memcpy(&listen->address, found->ai_addr, listen->length = found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static bool read_listen(Reader *reader, const Node *node, void *field)
{
    ListenAddress *listen = field;
    return read_text(reader, node, &listen->text) &&
           (parse_address(listen->text, listen) ||
            reader_fail(reader, node,
                        "expected an IP address and a port\n"
                        "hint: write \"127.0.0.1:7480\" for this host alone, or \"0.0.0.0:7480\" or \"[::]:7480\""));
}

static bool read_token(Reader *reader, const Node *node, void *field)
{
    const char *text = reader_text(reader, node);
    if (text == NULL)
        return false;
    size_t length = 0;
    while (g_ascii_isgraph(text[length]))
        length++;
    if (text[length] != '\0' || length < TOKEN_MIN_BYTES || length >= API_TOKEN_BYTES)
        return reader_fail(reader, node,
                           "expected %d to %d ASCII characters without a space\n"
                           "hint: `openssl rand -hex 32` makes a token",
                           TOKEN_MIN_BYTES, API_TOKEN_BYTES - 1);
    memcpy(field, text, length + 1);
    return true;
}

static bool finish_api(Reader *reader, const Node *node, void *target)
{
    const ApiConfig *api = target;
    return (api->cert_file != NULL) == (api->key_file != NULL) ||
           reader_fail(reader, node, "cert_file and key_file go together\nhint: they may name the same file");
}

static const Setting API_SETTINGS[] = {
    {"listen", read_listen, offsetof(ApiConfig, listen), "\"127.0.0.1:7480\"", .doc = "The IP address and port."},
    {"token", read_token, offsetof(ApiConfig, token), .required = true,
     .doc = "What callers send as `Authorization: Bearer`; 16 to 256 characters."},
    {"cert_file", read_path, offsetof(ApiConfig, cert_file),
     .doc = "A PEM certificate and its chain, for HTTPS. SIGHUP reads it again."},
    {"key_file", read_path, offsetof(ApiConfig, key_file), .doc = "Its private key."},
    {"max_connections", read_integer, offsetof(ApiConfig, max_connections), "1024", .min = 1,
     .max = API_MAX_CONNECTIONS,
     .doc = "Open connections that have shown the token. A call on a further one gets 503."},
    {"max_body_mib", read_integer, offsetof(ApiConfig, max_body_mib), "24", .min = 1, .max = 256,
     .doc = "The size of a body, in MiB. The default fits the largest payload in base64."},
    {"timeout", read_duration, offsetof(ApiConfig, timeout_us), "30s", .min = 100 * MILLISECOND, .max = HOUR,
     .doc = "How long each may take: sending a request, working on it, and reading its answer."},
    {0},
};
const Section API_SECTION = {API_SETTINGS, sizeof(ApiConfig), finish_api};
