/* The config's transactions, checked and ready. They never change once made, so any thread may use them. */
#pragma once

#include "apply/program.h"
#include "config/transactions.h"
#include "store/transactions.h"
#include "txn/callee.h"

typedef struct {
    size_t index; /* in Participants.all */
    char *label;  /* what the log and messages call it: "database shop", "service stock" */
    const char *url;
    Callee *callee;      /* in place of a database's URL */
    GPtrArray *programs; /* of the branches that are defined in it */
    const char *owner;   /* for a service, the name of the one definition that it belongs to */
} Participant;

typedef struct {
    const char *name;
    size_t count;
    size_t databases; /* they come first, in the order that all plans take their locks in */
    const Participant *participants[TWOPHASE_MAX_BRANCHES];
    const Program *programs[TWOPHASE_MAX_BRANCHES];
    char *labels;                 /* one a line */
    _Atomic int64_t *check_at_us; /* for each branch, when to see again that its database is fit for it */
} Plan;

typedef struct {
    GPtrArray *all; /* Participant; also databases that no plan uses, since an earlier config's may have */
    GHashTable *plans;
} Participants;

/* No network I/O. The config must outlive them. Errors are OUTBOX_ERROR_USAGE. */
Participants *participants_new(const Config *config, GError **error);
void participants_free(Participants *participants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Participants, participants_free)

const Plan *participants_plan(const Participants *participants, const char *name, GError **error);

/* Gives the number of a record's branches, and whom each is in: NULL, and the error, if the config does not say. */
size_t participants_of(const Participants *participants, const TxnRecord *record,
                       const Participant *found[TWOPHASE_MAX_BRANCHES], GError **error);
