/*
 * Finds which keys have a message. It reads in the direction that messages move (intake, log, archive), so one that
 * was committed before the search began is found wherever it is.
 */
#pragma once

#include "config/config.h"
#include "db/db.h"

typedef struct {
    GHashTable *keys; /* a set of borrowed text; those that have a message are taken out */
    char *const *topics;
    KeyMatch match;
    int64_t since_us;    /* no message of theirs should be older */
    int64_t deadline_us; /* monotonic; it replaces the connection's timeout */
    int64_t erased;      /* becomes the number of messages of those topics and times that have lost what is matched */
} KeySearch;

bool key_search_run(Db *db, KeySearch *search, GError **error);

/* A time after which no message that has been deleted was logged; 0 if none has been. */
bool key_search_horizon(Db *db, int64_t *time_us, GError **error);
