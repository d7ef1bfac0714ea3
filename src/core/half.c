#include "core/half.h"

#include <glib.h>
#include <string.h>

#define LONGEST_WAIT_FACTOR 10

bool half_is_undecided(HalfState state)
{
    return state <= HALF_RESERVED;
}

static HalfAnswer reserve(Half *half, const HalfEvent *event)
{
    /* Even for the same body: told of success, the caller would go on with its transaction. */
    if (half->state == HALF_CANCELLED)
        return HALF_CONTRADICTED;
    if (half->state != HALF_ABSENT)
        return half->fingerprint == event->fingerprint ? HALF_UNCHANGED : HALF_OTHER_BODY;
    *half = (Half){HALF_RESERVED, .fingerprint = event->fingerprint, .has_decision_row = event->has_decision_row,
                   .due_in_us = event->policy.check_after_us};
    return HALF_CHANGED;
}

static HalfAnswer decide(Half *half, HalfState outcome, HalfDecider by)
{
    bool callers_cancel = outcome == HALF_CANCELLED && by == HALF_BY_CALLER;
    if (half->state == HALF_ABSENT && !callers_cancel)
        return HALF_UNKNOWN_ID;
    if (half->state == HALF_CONFIRMED || half->state == HALF_CANCELLED)
        return half->state == outcome ? HALF_UNCHANGED : HALF_CONTRADICTED;
    if (callers_cancel && half->has_decision_row)
        return HALF_ASK_DATABASE;
    *half = (Half){outcome, by, half->fingerprint, .checks = half->checks};
    return HALF_CHANGED;
}

static HalfAnswer claim(Half *half, int64_t hold_us)
{
    if (half->state != HALF_RESERVED || half->due_in_us > 0)
        return HALF_UNCHANGED;
    half->due_in_us = hold_us;
    return HALF_CHANGED;
}

static HalfAnswer count_check(Half *half, const HalfEvent *event)
{
    if (half->state != HALF_RESERVED || half->checks != event->checks)
        return HALF_UNCHANGED;
    half->checks++;
    int64_t factor = half->checks < 4 ? (int64_t)1 << half->checks : LONGEST_WAIT_FACTOR;
    half->state = half->checks >= event->policy.max_checks ? HALF_UNANSWERED : HALF_RESERVED;
    half->due_in_us = half->state == HALF_RESERVED ? factor * event->policy.check_after_us : 0;
    return HALF_CHANGED;
}

static HalfAnswer recheck(Half *half)
{
    if (half->state != HALF_UNANSWERED)
        return HALF_UNCHANGED;
    half->state = HALF_RESERVED;
    half->checks = half->due_in_us = 0;
    return HALF_CHANGED;
}

HalfAnswer half_advance(Half *half, const HalfEvent *event)
{
    switch (event->action) {
    case HALF_RESERVE:
        return reserve(half, event);
    case HALF_CONFIRM:
        return decide(half, HALF_CONFIRMED, event->by);
    case HALF_CANCEL:
        return decide(half, HALF_CANCELLED, event->by);
    case HALF_CLAIM:
        return claim(half, event->hold_us);
    case HALF_NO_VERDICT:
        return count_check(half, event);
    case HALF_RECHECK:
        return recheck(half);
    case HALF_LOOK:
        break;
    }
    return half->state == HALF_ABSENT ? HALF_UNKNOWN_ID : HALF_UNCHANGED;
}

bool half_id_is_valid(const char *id)
{
    size_t length = strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.:@=+~");
    return length > 0 && length <= HALF_ID_MAX_BYTES && id[length] == '\0';
}

const char *half_state_name(HalfState state)
{
    static const char *const NAMES[] = {"unanswered", "reserved", "confirmed", "cancelled", "absent"};
    return NAMES[MIN(state, HALF_ABSENT)];
}

const char *half_decider_name(HalfDecider decider)
{
    static const char *const NAMES[] = {NULL, "caller", "check", "operator"};
    return decider < G_N_ELEMENTS(NAMES) ? NAMES[decider] : NULL;
}
