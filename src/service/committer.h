/* Lets many callers share one durable commit: what is submitted during one transaction goes into the next. */
#pragma once

#include "db/db.h"

typedef struct Write Write;

typedef struct {
    /*
     * Inside a transaction, with writes of this kind in the order that they came. It may run again, also with only
     * some of them, so it starts from scratch each time and keeps each caller's verdict in its write.
     */
    bool (*apply)(Db *db, Write **writes, size_t count, GError **error);

    /* Once, on the committer's thread; it may free the write. After DB_ERROR_UNAVAILABLE the outcome is unknown. */
    void (*done)(Write *write, const GError *error);
} WriteKind;

/* The first member of the caller's own struct. */
struct Write {
    const WriteKind *kind;
    size_t rows; /* about how much it holds, to bound the transaction and the queue */
    size_t bytes;
};

typedef struct Committer Committer;

/* Checks the URL and does no I/O. It has one thread and one connection. */
Committer *committer_new(const char *url, GError **error);

/* Any thread; never blocks. OUTBOX_ERROR_BUSY, without a call to `done`, if too much is waiting. */
bool committer_submit(Committer *committer, Write *write, GError **error);

/* Commits what is waiting, or fails it after a few seconds. Only a `done` may submit meanwhile. */
void committer_free(Committer *committer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Committer, committer_free)
