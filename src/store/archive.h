/* Moves old log entries to outbox_archive, and deletes what the retention settings say to. */
#pragma once

#include "config/config.h"
#include "store/lease.h"

typedef struct {
    int64_t archived;
    int64_t deleted;
} ArchiveProgress;

/*
 * One small batch of each kind of work, each in its own transaction, added to `progress`; nothing is left when it adds
 * nothing. Callers take turns on the archiver's lease row. With a lease, it must still be theirs.
 */
bool archive_step(Db *db, const Lease *lease, const RetentionConfig *retention, ArchiveProgress *progress,
                  GError **error);
