/* The part of a report that grows with the data. */
#pragma once

#include "store/report.h"

/* Given the head and the routes' positions, fills in their figures and the number of unrouted dead letters. */
bool report_count(Db *db, Report *report, GError **error);
