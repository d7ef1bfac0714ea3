/* One run: a storm of messages and faults, then calm, in which everything must come right. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Ends the process if a rule is broken. Returns a digest of the trace; free it with g_free. */
char *run_seed(uint32_t seed, bool tracing);
