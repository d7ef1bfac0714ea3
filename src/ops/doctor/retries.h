#pragma once

#include "config/config.h"

/* The longest time from a message's first failure on the route until it is dead; at most DURATION_MAX_US. */
int64_t retries_span_us(const RouteConfig *route);
