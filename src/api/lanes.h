/* Threads for the handlers that block. */
#pragma once

#include "api/internal.h"

typedef struct Lanes Lanes;

Lanes *lanes_new(void);

/* Runs the call's handler on its lane, or refuses the call if too many wait there. */
void lanes_submit(Lanes *lanes, ApiCall *call);

/* Now and then, to close database connections that are no longer used. */
void lanes_tidy(Lanes *lanes);

/* Interrupts the database calls of the handlers that still run, and waits for those. */
void lanes_free(Lanes *lanes);
