#include "sink/http/signature.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "http/headers.h"

struct Signer {
    size_t count;
    EVP_MAC_CTX *keyed[]; /* copying one is cheaper than setting its key again */
};

Signer *signer_new(const GPtrArray *keys)
{
    Signer *signer = g_malloc(sizeof(Signer) + keys->len * sizeof(EVP_MAC_CTX *));
    signer->count = keys->len;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END};
    for (size_t i = 0; i < signer->count; i++) {
        size_t length = 0;
        const unsigned char *key = g_bytes_get_data(keys->pdata[i], &length);
        signer->keyed[i] = hmac != NULL ? EVP_MAC_CTX_new(hmac) : NULL;
        if (signer->keyed[i] == NULL || EVP_MAC_init(signer->keyed[i], key, length, settings) != 1)
            g_error("OpenSSL does not provide HMAC-SHA256");
    }
    EVP_MAC_free(hmac);
    return signer;
}

void signer_free(Signer *signer)
{
    for (size_t i = 0; i < signer->count; i++)
        EVP_MAC_CTX_free(signer->keyed[i]);
    g_free(signer);
}

static void append_signature(GString *lines, const EVP_MAC_CTX *keyed, const char *prefix, const Bytes *body,
                             size_t body_pieces)
{
    EVP_MAC_CTX *mac = EVP_MAC_CTX_dup(keyed);
    bool signed_all = mac != NULL && EVP_MAC_update(mac, (const unsigned char *)prefix, strlen(prefix));
    for (size_t i = 0; i < body_pieces; i++)
        signed_all = signed_all && EVP_MAC_update(mac, (const unsigned char *)body[i].data, body[i].length);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!signed_all || !EVP_MAC_final(mac, digest, NULL, sizeof digest))
        g_error("out of memory while signing");
    EVP_MAC_CTX_free(mac);

    unsigned char encoded[2 * SHA256_DIGEST_LENGTH];
    EVP_EncodeBlock(encoded, digest, sizeof digest);
    g_string_append(lines, " v1,");
    g_string_append(lines, (const char *)encoded);
}

void signer_add_headers(const Signer *signer, GString *lines, const char *id, int64_t now_us, const Bytes *body,
                        size_t body_pieces)
{
    HttpNumber timestamp = http_number((uint64_t)(now_us / SECOND));
    http_add_header(lines, "webhook-id", id);
    http_add_header(lines, "webhook-timestamp", timestamp.text);
    if (signer->count == 0)
        return;
    g_autofree char *prefix = g_strconcat(id, ".", timestamp.text, ".", NULL);
    g_string_append(lines, "webhook-signature:");
    for (size_t i = 0; i < signer->count; i++)
        append_signature(lines, signer->keyed[i], prefix, body, body_pieces);
    g_string_append(lines, "\r\n");
}
