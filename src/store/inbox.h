/* The inbox of a database that messages take effect in, many rows at a time. sql/client_statements.h has its rules. */
#pragma once

#include "db/db.h"

#define INBOX_HASH_BYTES 32

typedef struct {
    Bytes key;
    uint8_t payload_hash[INBOX_HASH_BYTES];
} InboxEntry;

/* Inserts a row for each InboxEntry, of at least one. DB_ERROR_UNIQUE if any was there. */
bool inbox_claim(Db *db, const char *consumer, const GPtrArray *entries, GError **error);

enum {
    INBOX_KEY,
    INBOX_PAYLOAD_HASH,
};

/* The rows that have the entries' keys. */
DbRows *inbox_look_up(Db *db, const char *consumer, const GPtrArray *entries, GError **error);

bool inbox_delete(Db *db, Bytes consumer, const GPtrArray *entries, GError **error);

/* Waits until no other transaction has the turn of that name, and keeps it until this one ends. */
bool inbox_take_turn(Db *db, const char *name, GError **error);
#define INBOX_TURN_OF_ALL "#all" /* no consumer's name starts so */

typedef struct {
    int64_t installation;   /* of the source database */
    const char *first_name; /* as in its catalog */
    const char *name;
    const char *renamed_from; /* or NULL, as is the next */
    const char *consumer;     /* what the config asks for */
} InboxRoute;

/*
 * The consumer that a route is in this inbox, chosen at the first call and the same ever after. A config that asks for
 * another is OUTBOX_ERROR_USAGE. Free with g_free.
 */
char *inbox_consumer_of(Db *db, const InboxRoute *route, GError **error);
