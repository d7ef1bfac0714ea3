#include "sink/http/signature.h"

#include <openssl/evp.h>

#include "core/webhook.h"
#include "http/headers.h"

struct Signer {
    size_t count;
    EVP_MAC_CTX *keyed[]; /* copying one is cheaper than setting its key again */
};

Signer *signer_new(const GPtrArray *keys)
{
    Signer *signer = g_malloc(sizeof(Signer) + keys->len * sizeof(EVP_MAC_CTX *));
    signer->count = keys->len;
    for (size_t i = 0; i < signer->count; i++) {
        size_t length = 0;
        const unsigned char *key = g_bytes_get_data(keys->pdata[i], &length);
        signer->keyed[i] = webhook_key_new(key, length);
        if (signer->keyed[i] == NULL)
            g_error("OpenSSL does not provide HMAC-SHA256");
    }
    return signer;
}

void signer_free(Signer *signer)
{
    for (size_t i = 0; i < signer->count; i++)
        EVP_MAC_CTX_free(signer->keyed[i]);
    g_free(signer);
}

void signer_add_headers(const Signer *signer, GString *lines, const char *id, int64_t now_us, const Bytes *body,
                        size_t body_pieces)
{
    HttpNumber timestamp = http_number((uint64_t)(now_us / SECOND));
    http_add_header(lines, "webhook-id", id);
    http_add_header(lines, "webhook-timestamp", timestamp.text);
    if (signer->count == 0)
        return;
    g_string_append(lines, "webhook-signature:");
    for (size_t i = 0; i < signer->count; i++) {
        char signature[WEBHOOK_SIGNATURE_LENGTH + 1];
        if (!webhook_sign(signer->keyed[i], id, timestamp.text, body, body_pieces, signature))
            g_error("out of memory while signing");
        g_string_append_c(lines, ' ');
        g_string_append(lines, signature);
    }
    g_string_append(lines, "\r\n");
}
