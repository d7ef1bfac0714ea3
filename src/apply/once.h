/* Makes messages take effect once: their inbox rows and their statements commit together (G8). */
#pragma once

#include "apply/program.h"
#include "store/inbox.h"

/* How far an attempt had come when it ended. */
typedef enum {
    STAGE_INBOX,
    STAGE_TURN,
    STAGE_STATEMENTS,
    STAGE_COMMIT,
} Stage;

typedef enum {
    TURN_NONE,
    TURN_OF_CONSUMER, /* the statements wait for other batches of this consumer */
    TURN_OF_ALL,      /* and for those of any other that asks for this */
} Turn;

typedef struct {
    const Program *program;
    const char *consumer;
    const Message *const *messages;
    const InboxEntry *entries; /* one for each message */
    size_t count;
    int64_t repeats_to; /* messages up to this seq are sent again after a rewind */
    Turn turn;
    /* Without this, a duplicate ends the attempt as DB_ERROR_UNIQUE at STAGE_INBOX, as a race can also with it. */
    bool expect_duplicates;

    /* Set by each attempt. */
    Stage stage;
    size_t duplicates;
} Application;

/* One transaction, all or nothing. Errors are APPLY_ERROR or DB_ERROR. */
bool apply_once(Db *db, Application *application, GError **error);
