/* Every time and duration is a count of microseconds; times count from 1970 in UTC unless they are monotonic. */
#pragma once

#include <stdint.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX                       /* as a duration: for ever */
#define YEAR_10000_US (253402300800 * SECOND) /* where RFC 3339 ends */

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
