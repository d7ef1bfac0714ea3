/*
 * The life of a half message (G9).
 *
 * 1. The first decision is final. Only a decision to confirm releases the message, so that happens at most once.
 * 2. A cancel for an unknown id leaves a tombstone, which refuses a reserve that comes late.
 * 3. Where the business transaction writes a decision row, a caller's cancel decides nothing: that row does.
 * 4. A check without a verdict decides nothing, however often it happens.
 */
#pragma once

#include <stdbool.h>

#include "core/units.h"

#define HALF_ID_MAX_BYTES 128
#define HALF_ID_RULE "an id is 1 to 128 ASCII letters, digits and - _ . : @ = + ~"

/* Stored as numbers, as is the next. The undecided come first. */
typedef enum {
    HALF_UNANSWERED, /* it has had all of its checks */
    HALF_RESERVED,
    HALF_CONFIRMED,
    HALF_CANCELLED,
    HALF_ABSENT,
} HalfState;

typedef enum {
    HALF_BY_NOBODY,
    HALF_BY_CALLER,
    HALF_BY_CHECK,
    HALF_BY_OPERATOR,
} HalfDecider;

typedef struct {
    int64_t check_after_us;
    int64_t max_checks;
} HalfPolicy;

typedef struct {
    HalfState state;
    HalfDecider decided_by;
    int64_t fingerprint; /* of what was reserved; 0 in a tombstone */
    bool has_decision_row;
    int64_t checks;    /* that brought no verdict */
    int64_t due_in_us; /* while it is reserved, the time until its next check */
} Half;

typedef enum {
    HALF_LOOK,
    HALF_RESERVE,
    HALF_CONFIRM,
    HALF_CANCEL,
    HALF_CLAIM, /* takes a check that is due, and keeps other instances from it for a while */
    HALF_NO_VERDICT,
    HALF_RECHECK,
} HalfAction;

typedef struct {
    HalfAction action;
    HalfDecider by;        /* of a confirm or a cancel */
    int64_t fingerprint;   /* of a reserve, as is the next */
    bool has_decision_row; /* its check is a database check */
    int64_t hold_us;       /* of a claim */
    int64_t checks;        /* with no verdict: how many there had been at the claim, so that each counts once */
    HalfPolicy policy;     /* for a reserve, and with no verdict */
} HalfEvent;

typedef enum {
    HALF_CHANGED,
    HALF_UNCHANGED, /* a repeat, or a check that is not due or has been overtaken */
    HALF_UNKNOWN_ID,
    HALF_CONTRADICTED,
    HALF_OTHER_BODY,
    HALF_ASK_DATABASE, /* for the decision row, and then come back with its verdict */
} HalfAnswer;

HalfAnswer half_advance(Half *half, const HalfEvent *event);

bool half_is_undecided(HalfState state);
bool half_id_is_valid(const char *id);

const char *half_state_name(HalfState state);
/* NULL for nobody. */
const char *half_decider_name(HalfDecider decider);
