/* Puts events to rows of outbox_half. Every change of state goes through here, and so through core/half.h. */
#pragma once

#include "core/half.h"
#include "db/db.h"

/* A checker is a check's name, followed by a slash and a database's if it is a database check. */
#define HALF_CHECKER_MAX_BYTES 129

/* The database's name in it, or NULL. */
const char *half_checker_database(const char *checker);

typedef struct {
    const char *id;
    HalfEvent event;
    const MessageRow *message; /* of a reserve */
    const char *why;           /* there was no verdict */

    /* A reserve sets this. For any other event it is filled in, while the message is undecided. */
    char checker[HALF_CHECKER_MAX_BYTES + 1];

    HalfAnswer answer;
    Half after;
    int64_t age_us; /* since it was reserved */
} HalfChange;

/*
 * In a transaction: applies the changes in their order, and enqueues what they confirm. It may be called again with
 * the same changes. When another connection adds one of the ids meanwhile, that is DB_ERROR_CONFLICT.
 */
bool half_apply(Db *db, HalfChange *const *changes, size_t count, GError **error);

/* The same in a transaction of its own, for an array of HalfChange. */
bool half_commit(Db *db, HalfChange *changes, size_t count, GError **error);
