/*
 * Keeps a stall from leaving a busy shard on its slow path. No I/O and no clock.
 *
 * Once a key has a row, its later messages take a detour through outbox_retry, which is many times slower than the log.
 * If most keys have one and messages come faster than the detour delivers them, no key would ever get off it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/units.h"

/* Starts as zeros. Times are monotonic. */
typedef struct {
    int64_t quiet_since_us; /* the last answer, or the first request after none was open */
    int64_t searched_to;    /* since then, the log up to here was searched for a key that could be sent */
    bool other_key_waits;   /* and one was found */
    int64_t many_due_until_us;
    int64_t queues_move_until_us;
    int64_t credit;
} Recovery;

/* A request has ended, or has started with no other open. */
void recovery_note_activity(Recovery *recovery, int64_t now_us);

/*
 * So many requests are unanswered that the destination is likely to blame, and no other key is known to wait for them
 * (G6). Rows would not help for a while.
 */
bool recovery_awaits_destination(const Recovery *recovery, size_t in_flight, int64_t now_us);

/* The first messages of that many keys' queues were read, not counting those that have failed (G6). */
void recovery_note_due(Recovery *recovery, size_t keys, int64_t now_us);

void recovery_note_left_queue(Recovery *recovery, int64_t now_us);
void recovery_note_joined_queue(Recovery *recovery);

/* While the queues of many keys are being delivered, they take in one message for every two that leave, and so end. */
bool recovery_holds_log(const Recovery *recovery, int64_t now_us);
