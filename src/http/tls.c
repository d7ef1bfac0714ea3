#include "http/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/error.h"

#define ALPN_HTTP2 "\x02h2"
#define ALPN_HTTP1 "\x08http/1.1"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

static bool refuse_file(const char *setting, const char *path, const char *fault, GError **error)
{
    ERR_clear_error();
    if (access(path, R_OK) != 0)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "cannot read %s %s: %s", setting, path, g_strerror(errno));
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s %s %s", setting, path, fault);
}

static void *load_system_trust(G_GNUC_UNUSED void *unused)
{
    X509_STORE *store = X509_STORE_new();
    X509_STORE_set_default_paths(store);
    return store;
}

static bool load_trust(SSL_CTX *context, const char *ca_file, GError **error)
{
    /* As in curl, an authority need not be a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (ca_file != NULL)
        return SSL_CTX_load_verify_file(context, ca_file) == 1 ||
               refuse_file("ca_file", ca_file, "holds no certificate in PEM format", error);
    /* Parsing the system's bundle is slow and takes a megabyte, so all targets share it. */
    static GOnce once = G_ONCE_INIT;
    SSL_CTX_set1_cert_store(context, g_once(&once, load_system_trust, NULL));
    return true;
}

static bool load_identity(SSL_CTX *context, const char *cert_file, const char *key_file, GError **error)
{
    const char *key_setting = key_file != NULL ? "key_file" : "cert_file";
    key_file = key_file != NULL ? key_file : cert_file;
    /* Without a password, OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    /* The key goes first: loaded second, a mismatch could not be told from a bad file. */
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1)
        return refuse_file(key_setting, key_file, "holds no unencrypted private key in PEM format", error);
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return refuse_file("cert_file", cert_file, "holds no usable certificate in PEM format", error);
    if (SSL_CTX_check_private_key(context) != 1)
        return refuse_file(key_setting, key_file, "has a key that does not match the certificate", error);
    return true;
}

SSL_CTX *tls_context_new(const HttpEndpoint *endpoint, GError **error)
{
    static const char *const OFFERS[] = {
        [HTTP_VERSION_AUTO] = ALPN_HTTP2 ALPN_HTTP1,
        [HTTP_VERSION_1_1] = ALPN_HTTP1,
        [HTTP_VERSION_2] = ALPN_HTTP2,
    };
    /* OpenSSL writes without MSG_NOSIGNAL. */
    signal(SIGPIPE, SIG_IGN);

    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    if (context == NULL) {
        outbox_fail(error, OUTBOX_ERROR_USAGE, "OpenSSL cannot start\nhint: check its config file");
        return NULL;
    }
    const char *offer = OFFERS[endpoint->version];
    SSL_CTX_set_alpn_protos(context, (const unsigned char *)offer, (unsigned)strlen(offer));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    /* Many services close without a last alert. HTTP's own framing shows an answer that was cut short. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    if (!load_trust(context, endpoint->ca_file, error) ||
        (endpoint->cert_file != NULL && !load_identity(context, endpoint->cert_file, endpoint->key_file, error)))
        return NULL;
    return g_steal_pointer(&context);
}

SSL *tls_begin(SSL_CTX *context, const char *host, int fd)
{
    SSL *tls = SSL_new(context);
    if (tls == NULL || SSL_set_fd(tls, fd) != 1 || SSL_set1_host(tls, host) != 1)
        g_error("out of memory while connecting");
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(tls, host);
    return tls;
}

static ssize_t as_system_result(SSL *tls, int result)
{
    if (result > 0)
        return result;
    int system_error = errno;
    switch (SSL_get_error(tls, result)) {
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        errno = EAGAIN;
        return -1;
    case SSL_ERROR_SYSCALL:
        errno = system_error != 0 && system_error != EAGAIN ? system_error : ECONNRESET;
        return -1;
    default:
        errno = EPROTO;
        return -1;
    }
}

ssize_t tls_shake_hands(SSL *tls)
{
    ERR_clear_error();
    return as_system_result(tls, SSL_connect(tls));
}

ssize_t tls_read(SSL *tls, int fd, char *buffer, size_t size)
{
    if (tls == NULL)
        return recv(fd, buffer, size, 0);
    ERR_clear_error();
    return as_system_result(tls, SSL_read(tls, buffer, (int)size));
}

ssize_t tls_write(SSL *tls, int fd, const char *data, size_t length)
{
    if (tls == NULL)
        return send(fd, data, length, MSG_NOSIGNAL);
    ERR_clear_error();
    return as_system_result(tls, SSL_write(tls, data, (int)length));
}

bool tls_chose_http2(const SSL *tls)
{
    const unsigned char *name = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(tls, &name, &length);
    return length == 2 && memcmp(name, "h2", 2) == 0;
}

const char *tls_explain(const SSL *tls)
{
    long verdict = SSL_get_verify_result(tls);
    return verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : ERR_reason_error_string(ERR_peek_error());
}
