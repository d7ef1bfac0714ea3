/* Moves old log entries to outbox_archive, and deletes what the retention settings say to. */
#pragma once

#include "config/config.h"
#include "store/half_removal.h"
#include "store/inbox_retention.h"
#include "store/lease.h"

typedef struct {
    int64_t archived;
    int64_t deleted;   /* from the archive */
    int64_t forgotten; /* rows of outbox_history whose entries are gone */
    int64_t discarded; /* dead letters */
    InboxProgress inbox;
    HalfDeletions half;
    bool behind; /* a batch of entries was full */
} ArchiveProgress;

int64_t archive_progress_total(const ArchiveProgress *progress);

/* Whether the next step has more to do than what has only just grown old. */
bool archive_step_left_work(const ArchiveProgress *step);

/*
 * One small batch of each kind of work, each in its own transaction, added to `progress`; nothing is left when it adds
 * nothing. Callers take turns on the archiver's lease row. With a lease, it must still be theirs.
 */
bool archive_step(Db *db, const Lease *lease, const RetentionConfig *retention, ArchiveProgress *progress,
                  GError **error);

/* What all the steps would do at that time, without `forgotten`. Changes nothing. */
bool archive_preview(Db *db, const RetentionConfig *retention, int64_t now_us, ArchiveProgress *progress,
                     GError **error);
