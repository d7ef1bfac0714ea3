/* Writes the checkpoints of many shards in one transaction, where they change nothing but the position. */
#pragma once

#include "store/checkpoint.h"

/*
 * Takes an array of Checkpoint that have not been tried. It waits for no lock (G6), and passes over any that is not
 * plainly in order. Those that are not `written` afterwards, also after a failure, are for checkpoint_write.
 */
bool positions_write(Db *db, GPtrArray *checkpoints, GError **error);
