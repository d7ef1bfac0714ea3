/*
 * The statements that applications run, as plain strings for the daemon and liboutbox alike.
 * Each takes its parameters in the order given, once each, in the placeholders of its dialect's C client.
 */
#pragma once

/* PostgreSQL takes text as bytea, which the session's client_encoding does not touch. */
#define OUTBOX_UTF8(n) "convert_from($" #n ", 'UTF8')"

/*
 * Enqueue: topic, msg_key, idempotency_key, headers, payload, payload_bytes, deliver_at.
 * All but the topic may be NULL. deliver_at is in microseconds since 1970, so that no session's zone can change it.
 */
#define OUTBOX_ENQUEUE_INTO(time_column)                                                                         \
    "INSERT INTO outbox_message (topic, msg_key, idempotency_key, headers, payload, payload_bytes, " time_column \
    ") VALUES "
#define OUTBOX_ENQUEUE_POSTGRES                                                                      \
    OUTBOX_ENQUEUE_INTO("deliver_at")                                                                \
    "(" OUTBOX_UTF8(1) ", " OUTBOX_UTF8(2) ", " OUTBOX_UTF8(3) ", " OUTBOX_UTF8(4) ", " OUTBOX_UTF8( \
        5) ", $6, TIMESTAMPTZ 'epoch' + CAST($7 AS BIGINT) * INTERVAL '1 microsecond')"
#define OUTBOX_ENQUEUE_MYSQL OUTBOX_ENQUEUE_INTO("deliver_at_us") "(?, ?, ?, ?, ?, ?, ?)"
#define OUTBOX_ENQUEUE_SQLITE OUTBOX_ENQUEUE_INTO("deliver_at") "(?, ?, ?, ?, ?, ?, ? / 1e6)"

/*
 * The inbox. In the transaction of the effect, and before it:
 *
 * 1. Claim: consumer, idempotency_key, payload_hash. If that inserts a row, this is the first delivery: go on.
 *    It waits for a transaction that has claimed the same key and is still open.
 * 2. Otherwise (no row inserted; on MySQL, error 1062 from this very statement) look up: consumer, idempotency_key.
 *    The same payload_hash is a duplicate, and another one is a conflict. With no row, retention has just removed
 *    it: claim again.
 *
 * consumer         text of 1 to 255 bytes, compared as bytes
 * idempotency_key  the header's value without the quotes around it; the longest that the relay sends has 2,302 bytes
 * payload_hash     the 32 bytes of the SHA-256 of the payload
 */
#define OUTBOX_INBOX_MAX_KEY_BYTES 2400
#define OUTBOX_INBOX_MAX_CONSUMER_BYTES 255
#define OUTBOX_INBOX_HASH_BYTES 32

#define OUTBOX_INBOX_INTO "INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) "
/* A unique violation would end a PostgreSQL transaction. MySQL's ways to avoid one hide other errors, or the count. */
#define OUTBOX_INBOX_UNLESS_CLAIMED " ON CONFLICT (consumer, idempotency_key) DO NOTHING"
#define OUTBOX_INBOX_CLAIM_POSTGRES \
    OUTBOX_INBOX_INTO "VALUES (" OUTBOX_UTF8(1) ", " OUTBOX_UTF8(2) ", $3)" OUTBOX_INBOX_UNLESS_CLAIMED
#define OUTBOX_INBOX_CLAIM_MYSQL OUTBOX_INBOX_INTO "VALUES (?, ?, ?)"
#define OUTBOX_INBOX_CLAIM_SQLITE OUTBOX_INBOX_INTO "VALUES (?, ?, ?)" OUTBOX_INBOX_UNLESS_CLAIMED

#define OUTBOX_INBOX_LOOKUP_POSTGRES \
    "SELECT payload_hash FROM outbox_inbox WHERE consumer = " OUTBOX_UTF8(1) " AND idempotency_key = " OUTBOX_UTF8(2)
#define OUTBOX_INBOX_LOOKUP_SQLITE "SELECT payload_hash FROM outbox_inbox WHERE consumer = ? AND idempotency_key = ?"
/* Without the lock, REPEATABLE READ would not show a row committed since the transaction's first read. */
#define OUTBOX_INBOX_LOOKUP_MYSQL OUTBOX_INBOX_LOOKUP_SQLITE " LOCK IN SHARE MODE"
