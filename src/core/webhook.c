#include "core/webhook.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

EVP_MAC_CTX *webhook_key_new(const unsigned char *key, size_t length)
{
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    EVP_MAC_CTX *keyed = hmac != NULL ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END};
    if (keyed != NULL && EVP_MAC_init(keyed, key, length, settings) == 1)
        return keyed;
    EVP_MAC_CTX_free(keyed);
    return NULL;
}

static bool add(EVP_MAC_CTX *mac, const char *data, size_t length)
{
    return length == 0 || EVP_MAC_update(mac, (const unsigned char *)data, length) == 1;
}

bool webhook_sign(const EVP_MAC_CTX *key, const char *id, const char *timestamp, const Bytes *body, size_t body_pieces,
                  char signature[WEBHOOK_SIGNATURE_LENGTH + 1])
{
    EVP_MAC_CTX *mac = EVP_MAC_CTX_dup(key);
    bool ok = mac != NULL && add(mac, id, strlen(id)) && add(mac, ".", 1) && add(mac, timestamp, strlen(timestamp)) &&
              add(mac, ".", 1);
    for (size_t i = 0; i < body_pieces; i++)
        ok = ok && add(mac, body[i].data, body[i].length);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    ok = ok && EVP_MAC_final(mac, digest, NULL, sizeof digest) == 1;
    EVP_MAC_CTX_free(mac);
    if (ok)
        EVP_EncodeBlock((unsigned char *)stpcpy(signature, "v1,"), digest, sizeof digest);
    return ok;
}
