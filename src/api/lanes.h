/* Threads for the handlers that block. */
#pragma once

#include "api/internal.h"

typedef struct Lanes Lanes;

Lanes *lanes_new(void);

/* Runs the call's handler on its lane, or refuses the call if too many wait there. */
void lanes_submit(Lanes *lanes, ApiCall *call);

/* Waits for the handlers that still run. */
void lanes_free(Lanes *lanes);
