#include <arpa/inet.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "http/headers.h"
#include "http/tls.h"
#include "http/transport.h"

#define QUOTE_BYTES 200
#define SHORTEST_SECRET_PART 6

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

/* These frame the request or change how the answer comes. */
static const char *const TRANSPORT_HEADERS[] = {
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    NULL,
};

/* Empty if the URL has none. */
static char *url_part(CURLU *url, CURLUPart which, unsigned flags)
{
    char *part = NULL;
    curl_url_get(url, which, &part, flags);
    char *copy = g_strdup(part != NULL ? part : "");
    curl_free(part);
    return copy;
}

static void add_secret(GStrvBuilder *secrets, const char *secret)
{
    if (secret == NULL || secret[0] == '\0' || strcmp(secret, "/") == 0)
        return;
    g_strv_builder_add(secrets, secret);
    /* An answer may repeat only a part, or escape what is between the parts. */
    g_auto(GStrv) parts = g_strsplit_set(secret, "/&=; ", -1);
    for (char **part = parts; *part != NULL; part++) {
        if (strlen(*part) >= SHORTEST_SECRET_PART)
            g_strv_builder_add(secrets, *part);
    }
}

static GStrv list_secrets(CURLU *url, char **headers, const char *authorization)
{
    static const CURLUPart PARTS[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_PATH, CURLUPART_QUERY};
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autofree char *written = url_part(url, PARTS[i], 0);
        g_autofree char *decoded = url_part(url, PARTS[i], CURLU_URLDECODE);
        add_secret(secrets, written);
        add_secret(secrets, decoded);
    }
    for (char **header = headers; *header != NULL; header += 2) {
        if (strlen(header[1]) >= SHORTEST_SECRET_PART)
            add_secret(secrets, header[1]);
    }
    add_secret(secrets, authorization);
    return g_strv_builder_end(secrets);
}

/* NULL if the URL has no credentials. */
static char *basic_authorization(CURLU *url)
{
    g_autofree char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
    g_autofree char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    if (user[0] == '\0' && password[0] == '\0')
        return NULL;
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const unsigned char *)pair, strlen(pair));
    return g_strconcat("Basic ", encoded, NULL);
}

static const char *find_header(char **headers, const char *name)
{
    for (; *headers != NULL; headers += 2) {
        if (strcmp(headers[0], name) == 0)
            return headers[1];
    }
    return NULL;
}

static bool set_headers(HttpTarget *target, CURLU *url, char **headers, const char *authorization, GError **error)
{
    g_autofree char *host = url_part(url, CURLUPART_HOST, 0);
    g_autofree char *port = url_part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    g_autofree char *authority = g_strconcat(host, port[0] != '\0' ? ":" : "", port, NULL);
    const char *defaults[][2] = {
        {"host", authority},
        {"user-agent", "outboxd/" OUTBOXD_VERSION},
        {"authorization", authorization},
    };
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (defaults[i][1] != NULL && find_header(headers, defaults[i][0]) == NULL) {
            http_add_header(target->headers, defaults[i][0], defaults[i][1]);
            g_strv_builder_add(names, defaults[i][0]);
        }
    }
    for (char **header = headers; *header != NULL; header += 2) {
        if (http_header_is_any(header[0], TRANSPORT_HEADERS))
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "the header \"%s\" belongs to the connection\nhint: remove it from headers", header[0]);
        http_add_header(target->headers, header[0], header[1]);
        g_strv_builder_add(names, header[0]);
    }
    target->header_names = g_strv_builder_end(names);
    return true;
}

static bool set_tls(HttpTarget *target, const HttpEndpoint *endpoint, bool secure, GError **error)
{
    if (!secure && (endpoint->ca_file != NULL || endpoint->cert_file != NULL || endpoint->key_file != NULL))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "certificates are set, but the URL does not use TLS\nhint: start it with https://");
    if (endpoint->cert_file != NULL) {
        target->cert_file = g_strdup(endpoint->cert_file);
        target->key_file = g_strdup(endpoint->key_file != NULL ? endpoint->key_file : endpoint->cert_file);
        if (!tls_check_identity(target->cert_file, target->key_file, error))
            return false;
    }
    if (secure)
        target->trust = tls_load_trust(endpoint->ca_file, error);
    return !secure || target->trust != NULL;
}

/* To a proxy, a loopback address would mean its own machine. Other hosts are left to libcurl's rules. */
static bool is_direct(CURLU *url)
{
    g_autofree char *host = url_part(url, CURLUPART_HOST, 0);
    struct in_addr address;
    if (g_ascii_strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
        (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET))
        return true;
    static const char *const VARIABLES[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++) {
        const char *proxy = g_getenv(VARIABLES[i]);
        if (proxy != NULL && proxy[0] != '\0')
            return false;
    }
    return true;
}

static void set_address(HttpTarget *target, CURLU *url)
{
    g_autofree char *path = url_part(url, CURLUPART_PATH, 0);
    g_autofree char *query = url_part(url, CURLUPART_QUERY, 0);
    target->request_line = g_strconcat("POST ", path, query[0] != '\0' ? "?" : "", query, " HTTP/1.1\r\n", NULL);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    target->url = url_part(url, CURLUPART_URL, 0);
    target->direct = is_direct(url);
}

/* Spaces and text that is not ASCII are escaped in the path and the query, as a browser does. */
static CURLU *parse_url(const char *text, bool *secure, GError **error)
{
    g_autoptr(CURLU) url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_URLENCODE | CURLU_ALLOW_SPACE);
    g_autofree char *scheme = url_part(url, CURLUPART_SCHEME, 0);
    *secure = strcmp(scheme, "https") == 0;
    if (code == CURLUE_OK && (*secure || strcmp(scheme, "http") == 0))
        return g_steal_pointer(&url);
    outbox_fail(error, OUTBOX_ERROR_USAGE, "bad URL: %s\nhint: write it as https://host/path",
                curl_url_strerror(code != CURLUE_OK ? code : CURLUE_UNSUPPORTED_SCHEME));
    return NULL;
}

static void *start_curl(G_GNUC_UNUSED void *unused)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return NULL;
}

HttpTarget *http_target_new(const HttpEndpoint *endpoint, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_curl, NULL);

    bool secure = false;
    g_autoptr(CURLU) url = parse_url(endpoint->url, &secure, error);
    if (url == NULL)
        return NULL;
    g_autoptr(HttpTarget) target = g_atomic_rc_box_new0(HttpTarget);
    target->timeout_us = endpoint->timeout_us;
    target->version = endpoint->version;
    target->headers = g_string_new(NULL);
    g_autofree char *authorization = basic_authorization(url);
    target->secrets = list_secrets(url, endpoint->headers, authorization);
    if (!set_headers(target, url, endpoint->headers, authorization, error) || !set_tls(target, endpoint, secure, error))
        return NULL;
    set_address(target, url);
    target->transport = &CURL_TRANSPORT;
    return g_steal_pointer(&target);
}

HttpTarget *http_target_ref(HttpTarget *target)
{
    return g_atomic_rc_box_acquire(target);
}

static void target_clear(void *data)
{
    HttpTarget *target = data;
    g_free(target->url);
    g_string_free(target->headers, true);
    g_free(target->request_line);
    g_strfreev(target->header_names);
    g_strfreev(target->secrets);
    X509_STORE_free(target->trust);
    g_free(target->cert_file);
    g_free(target->key_file);
}

void http_target_unref(HttpTarget *target)
{
    g_atomic_rc_box_release_full(target, target_clear);
}

bool http_target_owns_header(const HttpTarget *target, const char *name)
{
    return http_header_is_any(name, TRANSPORT_HEADERS) ||
           http_header_is_any(name, (const char *const *)target->header_names);
}

char *http_target_quote(const HttpTarget *target, const char *text, size_t length)
{
    size_t shown = MIN(length, QUOTE_BYTES);
    g_autoptr(GString) masked = g_string_new_len(text, (gssize)shown);
    for (char **secret = target->secrets; *secret != NULL; secret++) {
        size_t secret_length = strlen(*secret);
        for (size_t at = 0; at < shown && at + secret_length <= length; at++) {
            if (g_ascii_strncasecmp(text + at, *secret, secret_length) == 0)
                memset(masked->str + at, '*', MIN(secret_length, shown - at));
        }
    }
    return g_strstrip(text_clean(masked->str, shown, QUOTE_BYTES));
}
