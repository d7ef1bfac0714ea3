/* The steps of finding out how business transactions ended. They block, and any of them may be the last. */
#pragma once

#include "config/config.h"
#include "store/half.h"
#include "txn/callee.h"

/* Checks of one checker that this instance has claimed. If it never records them, the claims run out. */
typedef struct {
    HalfPolicy policy;
    HalfChange *changes;
    size_t count;
    GStringChunk *texts;
} HalfRound;

/* Of those that are due, the earliest or the latest. It may be empty. */
HalfRound *half_round_claim(Db *db, const HalfPolicy *policy, const char *checker, int64_t hold_us, bool latest,
                            GError **error);
void half_round_free(HalfRound *round);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HalfRound, half_round_free)

/* Asks outbox_decision. What it has not come to by the deadline, on the monotonic clock, is left as it is. */
void half_round_ask_database(HalfRound *round, Db *business, int64_t kept_us, int64_t deadline_us);

/* The body of a check-back. Free with g_free. */
char *half_round_question(const HalfRound *round, size_t index);
void half_round_hear(HalfRound *round, size_t index, const CalleeAnswer *answer);

bool half_round_record(HalfRound *round, Db *db, GError **error);

/* Of its checks, how many brought no verdict. */
size_t half_round_failures(const HalfRound *round);

/* For a cancel that got HALF_ASK_DATABASE: makes it the change that the decision row calls for, to be applied again. */
bool half_cancel_ask(HalfChange *change, Db *business, int64_t kept_us, GError **error);

/* After that, makes its answer the answer to the cancel. */
void half_cancel_conclude(HalfChange *change);

/* Fails, naming the cause, unless the answer is a success. */
bool half_change_succeeded(const HalfChange *change, GError **error);
