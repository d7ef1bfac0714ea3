#include <openssl/evp.h>
#include <string.h>

#include "core/encoding.h"
#include "driver.h"

static Bytes without_quotes(const char *key)
{
    size_t length = strlen(key);
    bool quoted = length >= 2 && key[0] == '"' && key[length - 1] == '"';
    return quoted ? (Bytes){key + 1, length - 2} : (Bytes){key, length};
}

static const char *find_defect(const char *consumer, const char *key, Bytes payload)
{
    size_t length = consumer != NULL ? strlen(consumer) : 0;
    if (length == 0 || length > OUTBOX_INBOX_MAX_CONSUMER_BYTES || !text_is_plain(consumer, length))
        return "bad consumer: it must be 1 to 255 bytes of UTF-8 with no control character";
    /* Otherwise all requests without the header would be repeats of each other. */
    if (key == NULL || without_quotes(key).length == 0)
        return "bad key: it is missing or empty";
    Bytes bare = without_quotes(key);
    if (bare.length > OUTBOX_INBOX_MAX_KEY_BYTES || !text_is_plain(bare.data, bare.length))
        return "bad key: it must be at most 2,400 bytes of UTF-8 with no control character";
    if (payload.data == NULL && payload.length > 0)
        return "bad payload: it is NULL but has a length";
    return NULL;
}

OutboxStatus outbox_inbox_claim(OutboxDb db, const char *consumer, const char *key, const void *payload,
                                size_t payload_length, OutboxError *error)
{
    if (db.driver == NULL || db.handle == NULL)
        return report(error, OUTBOX_INVALID, "the connection is NULL");
    const char *defect = find_defect(consumer, key, (Bytes){payload, payload_length});
    if (defect != NULL)
        return report(error, OUTBOX_INVALID, defect);
    unsigned char payload_hash[OUTBOX_INBOX_HASH_BYTES];
    if (EVP_Digest(payload, payload_length, payload_hash, NULL, EVP_sha256(), NULL) != 1)
        return report_no_memory(error);

    const Value values[] = {
        {VALUE_TEXT, {consumer, strlen(consumer)}},
        {VALUE_TEXT, without_quotes(key)},
        {VALUE_BYTES, {(const char *)payload_hash, sizeof payload_hash}},
    };
    Outcome outcome;
    OutboxStatus status = driver_run(db, (Statement){db.driver->claim, values, 3}, &outcome, error);
    if (status == OUTBOX_OK ? outcome.has_row : !outcome.key_taken)
        return status;

    status = driver_run(db, (Statement){db.driver->lookup, values, 2}, &outcome, error);
    if (status != OUTBOX_OK)
        return status;
    if (!outcome.has_row)
        return report(error, OUTBOX_RETRY, "the key's row in outbox_inbox was removed meanwhile");
    if (memcmp(outcome.hash, payload_hash, sizeof payload_hash) != 0)
        return report(error, OUTBOX_CONFLICT, "the key was already used for another payload");
    return report(error, OUTBOX_DUPLICATE, "the message was already taken");
}
