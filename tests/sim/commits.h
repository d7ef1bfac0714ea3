/* Applies each commit to the model, and checks who made it and the state that it leaves: fencing, G1, G2, G4 and G7. */
#pragma once

#include "model.h"

/* writes has each Write of one transaction. `writer` is NULL for an application or an operator. */
void commit_check(Model *model, const GArray *writes, const Process *writer);
