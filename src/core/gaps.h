/*
 * The intake ids that may still turn up: everything above the highest id seen, and the gaps below it, which open
 * transactions may yet fill (G1). Looking only there keeps a poll from wading through rows that were moved long ago.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define GAPS_MAX 128 /* beyond this, neighbours are joined: a wider gap costs time, never a message */

typedef struct {
    int64_t first;
    int64_t last;
} IdRange;

typedef struct {
    GArray *ranges;       /* IdRange, ascending and apart */
    int64_t closed_below; /* no id from here on has been given up */
} Gaps;

/* Every id is possible. Also starts over a Gaps that is in use. */
void gaps_reset(Gaps *gaps);
void gaps_clear(Gaps *gaps);

/* Where the open range at the top begins. */
int64_t gaps_top(const Gaps *gaps);

/* Takes out ids that were moved, given in ascending order. False if one of them was not expected. */
bool gaps_fill(Gaps *gaps, const int64_t *ids, size_t count);

/* Gives up all ids below `below`, except those in `kept`, which are ascending. */
void gaps_close(Gaps *gaps, int64_t below, const int64_t *kept, size_t count);

/* Every id from this one on is possible again. */
void gaps_open_from(Gaps *gaps, int64_t id);

/* Takes back all that was given up above an id that is still open. False if nothing changes. */
bool gaps_reopen(Gaps *gaps, int64_t id);
