#include "http/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "core/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

static bool refuse_file(const char *setting, const char *path, const char *fault, GError **error)
{
    ERR_clear_error();
    if (access(path, R_OK) != 0)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "cannot read %s %s: %s", setting, path, g_strerror(errno));
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "%s %s %s", setting, path, fault);
}

/* As in curl, an authority need not be a root. */
static X509_STORE *new_store(void)
{
    X509_STORE *store = X509_STORE_new();
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    return store;
}

static void *load_system_trust(G_GNUC_UNUSED void *unused)
{
    X509_STORE *store = new_store();
    X509_STORE_set_default_paths(store);
    return store;
}

X509_STORE *tls_load_trust(const char *ca_file, GError **error)
{
    if (ca_file == NULL) {
        /* Parsing the system's bundle is slow and takes a megabyte, so all targets share it. */
        static GOnce once = G_ONCE_INIT;
        X509_STORE *system = g_once(&once, load_system_trust, NULL);
        X509_STORE_up_ref(system);
        return system;
    }
    X509_STORE *store = new_store();
    if (X509_STORE_load_file(store, ca_file) == 1)
        return store;
    X509_STORE_free(store);
    refuse_file("ca_file", ca_file, "holds no certificate in PEM format", error);
    return NULL;
}

bool tls_check_identity(const char *cert_file, const char *key_file, GError **error)
{
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    /* Without a password, OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    /* The key goes first: loaded second, a mismatch could not be told from a bad file. */
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1)
        return refuse_file("key_file", key_file, "holds no unencrypted private key in PEM format", error);
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return refuse_file("cert_file", cert_file, "holds no usable certificate in PEM format", error);
    if (SSL_CTX_check_private_key(context) != 1)
        return refuse_file("key_file", key_file, "does not match the certificate in cert_file", error);
    return true;
}
