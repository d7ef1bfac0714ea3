/*
 * Messages that wait to be enqueued, in bounded memory. The server ends a transaction that waits for slow input, and
 * one that meets a conflict starts again, so all input is gathered here first.
 */
#pragma once

#include "core/message.h"

typedef struct Spool Spool;

Spool *spool_new(void);
void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)

/* Copies the row. */
bool spool_add(Spool *spool, const MessageRow *row, GError **error);
size_t spool_count(const Spool *spool);

/* 1 to ENQUEUE_MAX_ROWS rows, which are borrowed. */
typedef bool (*SpoolBatch)(const MessageRow *rows, size_t count, void *data, GError **error);

/* Goes through all rows in order. It may be repeated, but nothing may be added after it. */
bool spool_replay(Spool *spool, SpoolBatch take, void *data, GError **error);
