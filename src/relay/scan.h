/*
 * Where the sequencer looks for rows (G1). Moved rows linger in the index while any old snapshot is open, so it looks
 * only above the highest id moved and in the gaps below it. A gap is closed once no open transaction can fill it
 * unnoticed, and a sweep of the whole table now and then finds rows whose id was set by hand.
 */
#pragma once

#include "db/db.h"

typedef struct Scan Scan;

Scan *scan_new(void);
void scan_free(Scan *scan);

/* Rows as from intake_peek. */
DbRows *scan_peek(Scan *scan, Db *db, size_t max_rows, GError **error);
void scan_moved(Scan *scan, const GArray *ids);
