/* Certificates. Errors are OUTBOX_ERROR_USAGE. */
#pragma once

#include <glib.h>
#include <openssl/x509_vfy.h>
#include <stdbool.h>

/* The authorities in ca_file, or the system's if it is NULL. Free with X509_STORE_free. */
X509_STORE *tls_load_trust(const char *ca_file, GError **error);

/* Checks that both files can be read and belong together. */
bool tls_check_identity(const char *cert_file, const char *key_file, GError **error);
