/*
 * The alerts about one database that an instance keeps in memory, since they are about itself: that it cannot reach the
 * database, and that a feed into it is stuck. One thread at a time uses them.
 */
#pragma once

#include "alert/rules.h"
#include "service/troubles.h"

/* An array of Alert. The first is that of the outage, and each of the others has a feed's name as its cause. */
GPtrArray *own_alerts_new(void);

/* Adds those that the config's feeds lack. One whose feed has left the config stays, to tell of its end. */
void own_alerts_add_feeds(GPtrArray *alerts, const Config *config, const char *database);

Sight own_alerts_see_feed(const Config *config, const char *database, Troubles *troubles, const char *feed);
