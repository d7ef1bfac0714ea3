/* Archives one database at a pace that leaves it most of its time, while that lease is ours. */
#pragma once

#include "relay/source.h"

typedef struct Archiver Archiver;

Archiver *archiver_new(Source *source);
void archiver_free(Archiver *archiver);

/* The lease has changed. */
void archiver_wake(Archiver *archiver);
