#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "core/encoding.h"
#include "core/webhook.h"
#include "status.h"

static bool is_recent(const char *timestamp, int64_t now_seconds)
{
    size_t digits = strspn(timestamp, "0123456789");
    if (digits == 0 || digits > 18 || timestamp[digits] != '\0')
        return false;
    int64_t seconds = strtoll(timestamp, NULL, 10);
    return now_seconds >= seconds - OUTBOX_TOLERANCE_SECONDS && now_seconds <= seconds + OUTBOX_TOLERANCE_SECONDS;
}

static bool lists(const char *signatures, const char *expected)
{
    bool found = false;
    for (const char *at = signatures; *at != '\0'; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        found |= length == WEBHOOK_SIGNATURE_LENGTH && CRYPTO_memcmp(at, expected, length) == 0;
        at += length;
    }
    return found;
}

static OutboxStatus report_bad_secret(OutboxError *error)
{
    return report(error, OUTBOX_INVALID, "a secret is " WEBHOOK_SECRET_PREFIX " and then its key in base64");
}

static OutboxStatus sign(const OutboxWebhook *request, const char *secret, char signature[WEBHOOK_SIGNATURE_LENGTH + 1],
                         OutboxError *error)
{
    size_t prefix = strlen(WEBHOOK_SECRET_PREFIX);
    if (secret == NULL || strncmp(secret, WEBHOOK_SECRET_PREFIX, prefix) != 0)
        return report_bad_secret(error);
    size_t room = BASE64_ROOM(strlen(secret)), length = 0;
    unsigned char *bytes = malloc(room);
    if (bytes == NULL)
        return report_no_memory(error);
    bool readable = base64_read(secret + prefix, bytes, &length) && length > 0;
    EVP_MAC_CTX *key = readable ? webhook_key_new(bytes, length) : NULL;
    OPENSSL_cleanse(bytes, room);
    free(bytes);
    if (!readable)
        return report_bad_secret(error);

    Bytes body = {request->body, request->body_length};
    bool done = key != NULL && webhook_sign(key, request->id, request->timestamp, &body, 1, signature);
    EVP_MAC_CTX_free(key);
    return done ? OUTBOX_OK : report_no_memory(error);
}

OutboxStatus outbox_verify(const OutboxWebhook *request, const char *const *secrets, size_t secret_count,
                           int64_t now_seconds, OutboxError *error)
{
    if (request == NULL || (request->body == NULL && request->body_length > 0))
        return report(error, OUTBOX_INVALID, "the request or its body is NULL");
    if (secrets == NULL || secret_count == 0)
        return report(error, OUTBOX_INVALID, "no secret was given");
    if (request->id == NULL || request->timestamp == NULL || request->signature == NULL)
        return report(error, OUTBOX_NOT_GENUINE, "webhook-id, webhook-timestamp or webhook-signature is missing");
    if (!is_recent(request->timestamp, now_seconds))
        return report(error, OUTBOX_NOT_GENUINE, "webhook-timestamp is not within five minutes of now");

    /* Every secret is tried, so that a malformed one shows before the day it is needed. */
    bool genuine = false;
    for (size_t i = 0; i < secret_count; i++) {
        char expected[WEBHOOK_SIGNATURE_LENGTH + 1];
        OutboxStatus status = sign(request, secrets[i], expected, error);
        if (status != OUTBOX_OK)
            return status;
        genuine |= lists(request->signature, expected);
    }
    return genuine ? report_ok(error) : report(error, OUTBOX_NOT_GENUINE, "no signature matches a secret");
}
