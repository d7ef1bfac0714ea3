#include "relay/recovery.h"

#include <glib.h>

#define MANY_KEYS 128
#define SILENCE_US (250 * MILLISECOND)
#define PATIENCE_US (15 * SECOND) /* outlasts the election of a new leader */
#define MANY_DUE_US (2 * SECOND)  /* long enough for the last queues to end, which are few */
#define QUEUES_MOVE_US SECOND
#define JOINING_COST 2
#define MAX_CREDIT 2000

void recovery_note_activity(Recovery *recovery, int64_t now_us)
{
    recovery->quiet_since_us = now_us;
    recovery->searched_to = 0;
    recovery->other_key_waits = false;
}

bool recovery_awaits_destination(const Recovery *recovery, size_t in_flight, int64_t now_us)
{
    int64_t quiet_us = now_us - recovery->quiet_since_us;
    return in_flight >= MANY_KEYS && quiet_us >= SILENCE_US && quiet_us < PATIENCE_US && !recovery->other_key_waits;
}

void recovery_note_due(Recovery *recovery, size_t keys, int64_t now_us)
{
    if (keys >= MANY_KEYS)
        recovery->many_due_until_us = now_us + MANY_DUE_US;
}

void recovery_note_left_queue(Recovery *recovery, int64_t now_us)
{
    recovery->queues_move_until_us = now_us + QUEUES_MOVE_US;
    recovery->credit = MIN(recovery->credit + 1, MAX_CREDIT);
}

void recovery_note_joined_queue(Recovery *recovery)
{
    recovery->credit = MAX(recovery->credit - JOINING_COST, 0);
}

bool recovery_holds_log(const Recovery *recovery, int64_t now_us)
{
    return recovery->credit < JOINING_COST && now_us < recovery->many_due_until_us &&
           now_us < recovery->queues_move_until_us;
}
