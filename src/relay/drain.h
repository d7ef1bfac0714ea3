/* `run --drain`: finds the moment at which nothing is due, whichever instances do the work. */
#pragma once

#include "relay/context.h"

typedef struct Drain Drain;

/* The array of Source is borrowed. At that moment, or when it will not come, the context's review is set. */
Drain *drain_new(Context *context, const GPtrArray *sources);
void drain_free(Drain *drain);
bool drain_is_done(const Drain *drain);
