/*
 * liboutbox: enqueue messages for outboxd, and take them exactly once, on the application's own connection.
 *
 * Build with `pkg-config --cflags --libs` and outbox-postgres, outbox-mysql or outbox-sqlite, each of which needs
 * only its own database client. `outbox` alone is enough for outbox_verify.
 *
 * The library never begins, commits or rolls back a transaction, never prints and never aborts. It keeps no state and
 * no pointer past a call, so any thread or forked child may call it, with a connection that nobody else is using.
 * Text is UTF-8, whatever the connection's character set.
 */
#ifndef OUTBOX_H
#define OUTBOX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OUTBOX_API __attribute__((visibility("default"), warn_unused_result))

/* After any status but OUTBOX_OK and OUTBOX_DUPLICATE, roll the transaction back. */
typedef enum {
    OUTBOX_OK = 0,
    OUTBOX_DUPLICATE,      /* the consumer has taken this message before */
    OUTBOX_CONFLICT,       /* the consumer has taken another payload under this key */
    OUTBOX_NOT_GENUINE,    /* a webhook's signature or time is wrong */
    OUTBOX_RETRY,          /* a deadlock, lock timeout or serialization failure: run the whole transaction again */
    OUTBOX_NO_TRANSACTION, /* none is open, or an earlier error has ended it */
    OUTBOX_INVALID,        /* an argument is wrong; the database was not asked */
    OUTBOX_NO_MEMORY,
    OUTBOX_FAILED, /* any other error of the database or its client library */
} OutboxStatus;

/* Every call takes one, or NULL. It is empty after OUTBOX_OK, and otherwise says why. */
typedef struct {
    char message[256];
} OutboxError;

/* Names a connection and its kind. It owns nothing, so make one for each call: outbox_postgres(connection). */
typedef struct {
    const struct OutboxDriver *driver;
    void *handle;
} OutboxDb;

struct pg_conn;  /* PGconn */
struct st_mysql; /* MYSQL of MariaDB Connector/C, which talks to MySQL servers too */
struct sqlite3;

OUTBOX_API OutboxDb outbox_postgres(struct pg_conn *connection);

/*
 * With autocommit off, a transaction always counts as open. Read mysql_insert_id before a call, which replaces it.
 * If the client library runs out of memory in mid-answer, the connection is cut.
 */
OUTBOX_API OutboxDb outbox_mysql(struct st_mysql *connection);

/* Set a busy timeout, and start transactions with BEGIN IMMEDIATE. */
OUTBOX_API OutboxDb outbox_sqlite(struct sqlite3 *connection);

typedef struct {
    const char *name, *value;
} OutboxHeader;

/* Only the topic is required; leave the rest zero. */
typedef struct {
    const char *topic;           /* up to 255 bytes */
    const char *key;             /* messages with the same key keep their order; up to 512 bytes */
    const char *idempotency_key; /* a business serial number, unique for the topic; up to 512 bytes */
    const char *payload;         /* text, sent as application/json unless a header says otherwise; up to 16 MiB */
    const void *payload_bytes;   /* or any bytes, sent as application/octet-stream */
    size_t payload_bytes_length;
    const OutboxHeader *headers; /* up to 32 KiB as JSON */
    size_t header_count;
    int64_t deliver_at_us; /* the earliest time of delivery, in microseconds since 1970, up to the year 9999 */
} OutboxMessage;

/*
 * Adds a message to the open transaction. It is sent if and only if that commits.
 * A message that would become a dead letter for its form is OUTBOX_INVALID.
 * Text that a PostgreSQL database's own encoding cannot hold is OUTBOX_FAILED; payload_bytes always fits.
 */
OUTBOX_API OutboxStatus outbox_enqueue(OutboxDb db, const OutboxMessage *message, OutboxError *error);

/*
 * Records in the open transaction that a consumer takes a message. Call it before the effect. It waits for any other
 * open transaction that has claimed the same key.
 *
 *   OUTBOX_OK         the first delivery: apply the effect and commit
 *   OUTBOX_DUPLICATE  skip the effect and acknowledge; the transaction is still usable
 *   OUTBOX_CONFLICT   the key was used for another payload: refuse the message
 *
 * consumer  a name of 1 to 255 bytes that never changes; each consumer takes a key once
 * key       the webhook-id or idempotency-key header, of up to 2,400 bytes; double quotes around it are dropped
 */
OUTBOX_API OutboxStatus outbox_inbox_claim(OutboxDb db, const char *consumer, const char *key, const void *payload,
                                           size_t payload_length, OutboxError *error);

/* A request as it arrived. A header that was missing is NULL. */
typedef struct {
    const char *id;        /* webhook-id */
    const char *timestamp; /* webhook-timestamp */
    const char *signature; /* webhook-signature */
    const void *body;
    size_t body_length;
} OutboxWebhook;

#define OUTBOX_TOLERANCE_SECONDS 300

/*
 * OUTBOX_OK if one of the request's signatures was made with one of the secrets ("whsec_..."), and its timestamp is
 * within OUTBOX_TOLERANCE_SECONDS of now_seconds, which is time(NULL). Otherwise OUTBOX_NOT_GENUINE, or OUTBOX_INVALID
 * for a malformed secret. Signatures are compared in constant time.
 */
OUTBOX_API OutboxStatus outbox_verify(const OutboxWebhook *request, const char *const *secrets, size_t secret_count,
                                      int64_t now_seconds, OutboxError *error);

#ifdef __cplusplus
}
#endif

#endif
