/* People who run the real commands of src/ops at any moment, over connections that fail like the relays'. */
#pragma once

#include <stdbool.h>

/* Starts some command, unless too many are running. A calm run only has routes paused and resumed. */
void operator_meddle(void);

/* Starts to resume every route, unless a command is running. True once that has been done, and nothing runs. */
bool operator_tidy_up(void);
