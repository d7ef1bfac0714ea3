/* The applications, and the record of what they wrote, against which all else is judged. */
#pragma once

#include "database.h"

#define NO_KEY (-1)

typedef enum {
    QUIRK_NONE,
    QUIRK_DELAYED,
    QUIRK_BAD_HEADERS,
    QUIRK_BAD_TOPIC,
    /* What every destination makes of it. */
    QUIRK_SLOW,
    QUIRK_FAILS_OFTEN,
    QUIRK_REJECTED,
    QUIRK_REFUSED_FOR_GOOD,
    QUIRK_HANGS,
} Quirk;

typedef struct Produced {
    int64_t id; /* of its row; unique over all databases */
    Database *database;
    const char *topic;
    int key;
    char key_text[12];
    size_t payload_bytes;
    Quirk quirk;
    int64_t deliver_at_us; /* on the world's clock, or 0 */
    int64_t committed_at_us;
    struct Produced *previous; /* the last of its key that was committed before it */

    /* The model's. */
    bool in_intake;
    int64_t erased_at_us; /* or 0 */
    bool rerouted;        /* replayed after it had found no route */
    int64_t seq;
    char public_id[MESSAGE_ID_LENGTH + 1]; /* as first seen */
} Produced;

void producer_begin(void);
void producer_end(void);

/* Whether every transaction has ended. */
bool producer_is_done(void);

/* Commits one plain message without a key for each topic. Returns the id of the first. */
int64_t producer_probe(Database *database);

int64_t produced_count(void);
/* NULL if there is no such row. */
Produced *produced(int64_t id);

/* Whether the message has that row's topic, keys and bytes. */
bool produced_equals(const Produced *original, const Message *message);

/* Opens a transaction that has the rows of all open ones. The caller rolls it back. */
void producer_show_uncommitted(Database *database);
