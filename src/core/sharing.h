/* Shares leases out among instances. Every instance works it out alone, from the same rows, to the same result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SHARING_NOBODY (-1)

typedef bool (*SharingMayHold)(size_t instance, size_t lease, void *data);

/*
 * owners has each lease's present instance, or SHARING_NOBODY, and is changed to who should hold it. A lease moves
 * only if its owner may not hold it, or has at least two more than an instance that may. `first` wins ties.
 */
void sharing_plan(int *owners, size_t leases, size_t instances, size_t first, SharingMayHold may_hold, void *data);
