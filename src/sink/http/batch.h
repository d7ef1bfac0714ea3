/* Messages as one CloudEvents batch. */
#pragma once

#include "sink/http/format.h"

typedef struct {
    char *id;       /* the same whenever the messages are */
    GArray *pieces; /* Bytes: the body. Large JSON payloads are borrowed from their messages. */
    GString *text;  /* all the rest of it */
} Batch;

/* Also appends the batch's header lines. */
Batch *batch_new(const Format *format, Message *const *messages, size_t count, GString *lines);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
