/* Makes one allocation of the process fail, whichever library asks for it. For one thread. */
#pragma once

#include <stdbool.h>

/* Counts from 1. With 0, none fails. */
void fail_allocation(long nth);

bool allocation_has_failed(void);
