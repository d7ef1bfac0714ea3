#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "http/headers.h"
#include "http/internal.h"
#include "http/tls.h"

#define QUOTE_BYTES 200
#define SHORTEST_SECRET_PART 6

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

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

static bool has_header(char **headers, const char *name)
{
    for (; *headers != NULL; headers += 2) {
        if (strcmp(headers[0], name) == 0)
            return true;
    }
    return false;
}

static void set_headers(HttpTarget *target, char **headers, const char *authorization)
{
    const char *defaults[][2] = {{"user-agent", "outboxd/" OUTBOXD_VERSION}, {"authorization", authorization}};
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    target->headers = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
        if (defaults[i][1] != NULL && !has_header(headers, defaults[i][0])) {
            http_add_header(target->headers, defaults[i][0], defaults[i][1]);
            g_strv_builder_add(names, defaults[i][0]);
        }
    }
    for (char **header = headers; *header != NULL; header += 2) {
        http_add_header(target->headers, header[0], header[1]);
        g_strv_builder_add(names, header[0]);
    }
    target->header_names = g_strv_builder_end(names);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* The variables are curl's, which also applies no_proxy. To a proxy, a loopback address would mean its own machine. */
static bool set_proxy(HttpTarget *target, bool secure, GError **error)
{
    static const char *const PLAIN[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const SECURE[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL};
    for (const char *const *name = secure ? SECURE : PLAIN; *name != NULL && !is_loopback(target->host); name++) {
        const char *proxy = g_getenv(*name);
        if (proxy == NULL || proxy[0] == '\0')
            continue;
        target->proxy = g_strdup(proxy);
        return g_ascii_strncasecmp(proxy, "https:", strlen("https:")) != 0 ||
               outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "%s names a proxy that is reached over TLS\nhint: use an http:// or socks5h:// proxy",
                           *name);
    }
    target->proxy = g_strdup("");
    return true;
}

static bool set_address(HttpTarget *target, CURLU *url, GError **error)
{
    g_autofree char *written = url_part(url, CURLUPART_HOST, 0);
    g_autofree char *host = g_hostname_to_ascii(written);
    if (host == NULL || host[0] == '.')
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "bad URL: the host is not a valid name");
    g_autofree char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    g_autofree char *unusual_port = url_part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    g_autofree char *zone = url_part(url, CURLUPART_ZONEID, 0);
    size_t bracket = host[0] == '[';
    target->host = g_strndup(host + bracket, strlen(host) - 2 * bracket - g_str_has_suffix(host, "."));
    target->authority = g_strconcat(host, unusual_port[0] != '\0' ? ":" : "", unusual_port, NULL);
    target->address = zone[0] != '\0' ? g_strdup_printf("http://[%s%%25%s]:%s", target->host, zone, port)
                                      : g_strdup_printf("http://%s:%s", host, port);

    g_autofree char *path = url_part(url, CURLUPART_PATH, 0);
    g_autofree char *query = url_part(url, CURLUPART_QUERY, 0);
    target->path = g_strconcat(path, query[0] != '\0' ? "?" : "", query, NULL);
    return true;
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

HttpTarget *http_target_new(const HttpEndpoint *endpoint, GError **error)
{
    bool secure = false;
    g_autoptr(CURLU) url = parse_url(endpoint->url, &secure, error);
    if (url == NULL)
        return NULL;
    g_autoptr(HttpTarget) target = g_atomic_rc_box_new0(HttpTarget);
    target->timeout_us = endpoint->timeout_us;
    target->version = endpoint->version;
    g_autofree char *authorization = basic_authorization(url);
    target->secrets = list_secrets(url, endpoint->headers, authorization);
    set_headers(target, endpoint->headers, authorization);
    if (!set_address(target, url, error) || !set_proxy(target, secure, error) ||
        (secure && (target->tls = tls_context_new(endpoint, error)) == NULL))
        return NULL;
    return g_steal_pointer(&target);
}

HttpTarget *http_target_ref(HttpTarget *target)
{
    return g_atomic_rc_box_acquire(target);
}

static void target_clear(void *data)
{
    HttpTarget *target = data;
    g_free(target->address);
    g_free(target->proxy);
    g_free(target->host);
    g_free(target->authority);
    g_free(target->path);
    SSL_CTX_free(target->tls);
    g_string_free(target->headers, true);
    g_strfreev(target->header_names);
    g_strfreev(target->secrets);
}

void http_target_unref(HttpTarget *target)
{
    g_atomic_rc_box_release_full(target, target_clear);
}

bool http_target_owns_header(const HttpTarget *target, const char *name)
{
    for (char **own = target->header_names; *own != NULL; own++) {
        if (http_header_is(name, *own))
            return true;
    }
    g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-');
    return header_is_reserved(dashed);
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
