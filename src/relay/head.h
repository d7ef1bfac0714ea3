/*
 * Keeps a source's head_seq and catalog current, one job at a time. It registers the config's routes, and then either
 * sequences, when that lease is ours, or follows the instance that does.
 */
#pragma once

#include "relay/source.h"

typedef struct Head Head;

Head *head_new(Source *source);
void head_free(Head *head);

/* Reads the head and the routes afresh, soon. */
void head_refresh(Head *head);

/* The config has changed. */
void head_register(Head *head);
