/* The routes' destinations. In a calm run they also hold the route to its limits, over all processes. */
#pragma once

#include "process.h"

void destination_begin(void);

/* For a while, the route's destination misbehaves in some way. */
void destination_upset(int route);

void destination_send(Process *process, const RouteConfig *route, Delivery *delivery);

/* Hands the process's requests back as unknown. */
void destination_abandon(Process *process);
