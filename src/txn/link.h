/* One worker's connection to a participant, be it a database or a service. Errors start with its label. */
#pragma once

#include "core/branch_name.h"
#include "db/branch.h"
#include "txn/participants.h"

typedef struct Link Link;

/* No I/O. */
Link *link_new(const Participant *participant, int64_t timeout_us);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

typedef struct {
    BranchName name;
    const Plan *plan;
    const Message *params;
    int64_t deadline_us;
    bool (*locked)(void *data); /* a database's statements have run; false if there is no point in preparing */
    void *data;
} BranchWork;

/* After DB_BRANCH_PREPARED in a database, the next call must be link_end or link_hang_up. */
DbBranchFate link_prepare(Link *link, const BranchWork *work, GError **error);

/* Stops what a failed link_prepare may have left running. It may take a while. */
void link_tidy_up(Link *link);

bool link_end(Link *link, BranchName name, const char *definition, TxnState verdict, GError **error);

/* For a database. The first fails if it cannot take part; the second is db_branch_list. */
bool link_check(Link *link, GError **error);
GPtrArray *link_list(Link *link, GError **error);

void link_hang_up(Link *link);

/* Any thread: makes the call in progress and every later one fail at once. */
void link_interrupt(Link *link);
