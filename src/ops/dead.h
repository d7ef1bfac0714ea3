/* Dead letters. Results are as from task_run; docs/failures.md lists their fields. */
#pragma once

#include "ops/task.h"

#define DEAD_MAX_IDS 1000
#define DEAD_LIST_DEFAULT_LIMIT 100
#define DEAD_LIST_MAX_LIMIT 10000
#define DEAD_DEFAULT_RATE 100
#define DEAD_MAX_RATE 100000000

/* A letter must meet every condition that is set. */
typedef struct {
    const GPtrArray *ids; /* text; may be NULL, as may the next five */
    const char *route;
    const char *topic;
    const char *key;
    const char *error;
    const char *cause;
    int64_t since_us; /* or 0 */
    int64_t until_us; /* or NEVER */
    bool no_route;    /* only those that no route took */
    bool all;         /* a replay or discard with no condition is refused without it */
} DeadSelection;

/* At most `limit` from each database. Its "next", if not null, is the `after` that goes on there. */
Result *dead_list(const Task *task, const DeadSelection *selection, int64_t limit, const char *after, GError **error);

/* Counts by route and cause. */
Result *dead_summary(const Task *task, const DeadSelection *selection, GError **error);

/* Both leave letters that die while they run. The rate is letters a second, over all databases. */
Result *dead_replay(const Task *task, const DeadSelection *selection, int64_t rate, GError **error);
Result *dead_discard(const Task *task, const DeadSelection *selection, GError **error);
