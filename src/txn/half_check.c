#include "txn/half_check.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "store/decisions.h"
#include "store/half_queues.h"

#define ROUND_CHECKS 64
#define WHY_MAX_BYTES 300

HalfRound *half_round_claim(Db *db, const HalfPolicy *policy, const char *checker, int64_t hold_us, bool latest,
                            GError **error)
{
    g_autoptr(DbRows) due = half_due(db, HALF_RESERVED, checker, latest, ROUND_CHECKS, error);
    if (due == NULL)
        return NULL;
    size_t count = db_rows_count(due);
    g_autoptr(HalfRound) round = g_new(HalfRound, 1);
    *round = (HalfRound){*policy, g_new(HalfChange, count), 0, g_string_chunk_new(KIB)};
    for (size_t i = 0; i < count; i++)
        round->changes[i] = (HalfChange){g_string_chunk_insert(round->texts, db_rows_text(due, i, 0)),
                                         {HALF_CLAIM, .hold_us = hold_us}};
    if (!half_commit(db, round->changes, count, error))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        round->changes[i].event = (HalfEvent){HALF_LOOK};
        if (round->changes[i].answer == HALF_CHANGED)
            round->changes[round->count++] = round->changes[i];
    }
    return g_steal_pointer(&round);
}

void half_round_free(HalfRound *round)
{
    g_free(round->changes);
    g_string_chunk_free(round->texts);
    g_free(round);
}

static void take_verdict(HalfChange *change, HalfState outcome)
{
    change->event = (HalfEvent){outcome == HALF_CONFIRMED ? HALF_CONFIRM : HALF_CANCEL, HALF_BY_CHECK};
}

static void take_failure(HalfRound *round, HalfChange *change, const char *why)
{
    g_autofree char *line = text_clean(why, strcspn(why, "\n"), WHY_MAX_BYTES);
    change->event = (HalfEvent){HALF_NO_VERDICT, .checks = change->after.checks, .policy = round->policy};
    change->why = g_string_chunk_insert_const(round->texts, line);
}

void half_round_ask_database(HalfRound *round, Db *business, int64_t kept_us, int64_t deadline_us)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (size_t i = 0; i < round->count; i++)
        g_ptr_array_add(ids, (char *)round->changes[i].id);
    HalfState outcomes[ROUND_CHECKS];
    g_autoptr(GError) unread = NULL;
    decisions_read(business, ids, outcomes, &unread);
    for (size_t i = 0; i < round->count; i++) {
        HalfChange *change = &round->changes[i];
        g_autoptr(GError) failure = NULL;
        if (unread == NULL && outcomes[i] == HALF_ABSENT && g_get_monotonic_time() < deadline_us)
            decisions_settle(business, change->id, change->age_us, kept_us, &outcomes[i], &failure);
        if (unread != NULL || failure != NULL)
            take_failure(round, change, (unread != NULL ? unread : failure)->message);
        else if (outcomes[i] != HALF_ABSENT)
            take_verdict(change, outcomes[i]);
    }
}

char *half_round_question(const HalfRound *round, size_t index)
{
    /* Neither an id nor a name has a character that JSON escapes. */
    const HalfChange *change = &round->changes[index];
    return g_strdup_printf("{\"id\":\"%s\",\"check\":\"%s\",\"attempt\":%" PRId64 "}", change->id, change->checker,
                           change->after.checks + 1);
}

void half_round_hear(HalfRound *round, size_t index, const CalleeAnswer *answer)
{
    HalfChange *change = &round->changes[index];
    const char *outcome = callee_answer_text(answer, "outcome");
    bool commits = g_strcmp0(outcome, "commit") == 0;
    if (!answer->success)
        take_failure(round, change, answer->description);
    else if (g_strcmp0(outcome, "unknown") == 0)
        take_failure(round, change, "the service does not know yet");
    else if (!commits && g_strcmp0(outcome, "rollback") != 0)
        take_failure(round, change, "the answer is not JSON with an \"outcome\" of commit, rollback or unknown");
    else if (g_strcmp0(callee_answer_text(answer, "id"), change->id) != 0)
        take_failure(round, change, "the answer does not repeat the \"id\" that was asked about, as a string");
    else
        take_verdict(change, commits ? HALF_CONFIRMED : HALF_CANCELLED);
}

bool half_round_record(HalfRound *round, Db *db, GError **error)
{
    return half_commit(db, round->changes, round->count, error);
}

size_t half_round_failures(const HalfRound *round)
{
    size_t failures = 0;
    for (size_t i = 0; i < round->count; i++)
        failures += round->changes[i].event.action == HALF_NO_VERDICT;
    return failures;
}

bool half_cancel_ask(HalfChange *change, Db *business, int64_t kept_us, GError **error)
{
    HalfState outcome = HALF_ABSENT;
    if (!decisions_settle(business, change->id, change->age_us, kept_us, &outcome, error)) {
        g_prefix_error(error, "database %s: ", half_checker_database(change->checker));
        return false;
    }
    take_verdict(change, outcome);
    return true;
}

void half_cancel_conclude(HalfChange *change)
{
    if (change->after.state == HALF_CONFIRMED)
        change->answer = HALF_CONTRADICTED;
    else if (change->after.state == HALF_CANCELLED && change->answer == HALF_CONTRADICTED)
        change->answer = HALF_UNCHANGED;
}

bool half_change_succeeded(const HalfChange *change, GError **error)
{
    static const char *const DECIDERS[] = {
        [HALF_BY_CALLER] = "a call", [HALF_BY_CHECK] = "its check", [HALF_BY_OPERATOR] = "an operator"};
    HalfDecider by = CLAMP(change->after.decided_by, HALF_BY_CALLER, HALF_BY_OPERATOR);
    switch (change->answer) {
    case HALF_UNKNOWN_ID:
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "no half message has the id %s", change->id);
    case HALF_CONTRADICTED:
        return outbox_fail(error, OUTBOX_ERROR_FAILED, "half message %s was %s by %s, and that is final", change->id,
                           half_state_name(change->after.state), DECIDERS[by]);
    case HALF_OTHER_BODY:
        return outbox_fail(error, OUTBOX_ERROR_FAILED,
                           "half message %s was reserved with another body\nhint: give each message an id of its own",
                           change->id);
    default:
        g_assert(change->answer != HALF_ASK_DATABASE);
        return true;
    }
}
