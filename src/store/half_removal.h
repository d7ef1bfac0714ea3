/* Retention and erasure for outbox_half and outbox_decision. */
#pragma once

#include "config/config.h"
#include "db/db.h"

typedef struct {
    int64_t halves;
    int64_t decisions;
} HalfDeletions;

/* Deletes one batch of each kind of row that is old enough, never an undecided one, and adds to the counts. */
bool half_retention_step(Db *db, const RetentionConfig *retention, HalfDeletions *deleted, GError **error);

/* What all the steps would delete. */
bool half_retention_preview(Db *db, const RetentionConfig *retention, HalfDeletions *deleted, GError **error);

/* Set the first two members. */
typedef struct {
    const char *key;
    bool dry_run;

    int64_t erased;
    bool done;
    DbRows *page; /* the last one read */
} HalfErasure;

/*
 * Goes through one page of the undecided messages; the decided have no content. Those of the key get the tombstone of
 * store/erasure.h, which a confirm enqueues. What is confirmed meanwhile is in the intake, so erase there afterwards.
 */
bool half_erasure_step(HalfErasure *erasure, Db *db, GError **error);

void half_erasure_clear(HalfErasure *erasure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HalfErasure, half_erasure_clear)
