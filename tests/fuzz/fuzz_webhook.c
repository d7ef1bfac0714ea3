/* A request's id, timestamp and signatures, a secret and a body, on a line each, for liboutbox to verify. */
#include "core/base64.h"
#include "core/webhook.h"
#include "fuzz.h"
#include "lib/outbox.h"

#define NOW_SECONDS 1700000000

static bool is_signed(const OutboxWebhook *request, const char *secret)
{
    g_autoptr(GBytes) key = base64_decode(secret + strlen(WEBHOOK_SECRET_PREFIX));
    g_autofree char *content = g_strjoin(".", request->id, request->timestamp, request->body, NULL);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    g_hmac_update(hmac, (const guchar *)content, -1);
    guint8 digest[32];
    g_hmac_get_digest(hmac, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    g_autofree char *expected = g_strconcat("v1,", encoded, NULL);
    g_auto(GStrv) signatures = g_strsplit(request->signature, " ", -1);
    return g_strv_contains((const char *const *)signatures, expected);
}

static void fuzz(Bytes input)
{
    g_auto(GStrv) lines = fuzz_lines(input, 5);
    OutboxWebhook request = {lines[0], lines[1], lines[2], lines[4], strlen(lines[4])};
    const char *secret = lines[3];
    OutboxError error;
    OutboxStatus status = outbox_verify(&request, &secret, 1, NOW_SECONDS, &error);
    g_assert((status == OUTBOX_OK) == (error.message[0] == '\0'));
    bool recent = g_ascii_string_to_unsigned(request.timestamp, 10, NOW_SECONDS - OUTBOX_TOLERANCE_SECONDS,
                                             NOW_SECONDS + OUTBOX_TOLERANCE_SECONDS, NULL, NULL);
    g_assert(status != OUTBOX_OK || (recent && is_signed(&request, secret)));
}
