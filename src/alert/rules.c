#include "alert/rules.h"

#include "alert/wording.h"
#include "core/retry.h"

/* By how many notices, or episodes, there have been. The last step repeats. */
#define STEPS 5
static const int64_t PAUSES_US[STEPS] = {0, 10 * SECOND, MINUTE, 5 * MINUTE, ALERT_LONGEST_PAUSE_US};
static const int64_t CLEAR_FOR_US[STEPS] = {0, 0, MINUTE, 5 * MINUTE, ALERT_LONGEST_PAUSE_US};

static const RetryPolicy BACKOFF = {
    .backoff_us = {SECOND, 2 * SECOND, 5 * SECOND, 15 * SECOND, 30 * SECOND, MINUTE},
    .steps = 6,
    .max_retries = INT64_MAX,
};
#define LONGEST_RETRY_AFTER_US (15 * MINUTE)

/* A clock that was set back must not silence an alert until it has caught up. */
static bool has_passed(int64_t duration_us, int64_t since_us, int64_t now_us)
{
    return ABS(now_us - since_us) >= duration_us;
}

static AlertStep tell(AlertState *state, bool firing, int64_t now_us)
{
    if (firing && !state->firing) {
        state->started_at_us = now_us;
        state->total = 0;
        state->episodes++;
    }
    AlertStep step = {.changed = true, .tell = true, .count = state->untold};
    state->tellings += step.count > 0;
    state->firing = firing;
    state->told_at_us = now_us;
    state->total += state->untold;
    state->untold = 0;
    return step;
}

AlertStep alert_advance(AlertState *state, Observation observation, int64_t now_us)
{
    bool remembered = !has_passed(ALERT_MEMORY_US, state->told_at_us, now_us);
    bool more_dead = observation.new_dead > 0;
    int64_t old_clear_at_us = state->clear_at_us;
    if (more_dead && !remembered)
        state->tellings = 0;
    state->untold += observation.new_dead;

    if (more_dead || observation.sight == SIGHT_PRESENT) {
        state->clear_at_us = 0;
    } else if (observation.sight == SIGHT_ABSENT && state->firing) {
        if (state->clear_at_us == 0)
            state->clear_at_us = now_us;
        if (has_passed(CLEAR_FOR_US[MIN(state->episodes, STEPS - 1)], state->clear_at_us, now_us)) {
            state->clear_at_us = 0;
            return tell(state, false, now_us);
        }
    }

    bool due = state->untold > 0 ? observation.last_chance ||
                                       has_passed(PAUSES_US[MIN(state->tellings, STEPS - 1)], state->told_at_us, now_us)
                                 : observation.sight == SIGHT_PRESENT && !state->firing;
    if (due)
        return tell(state, true, now_us);
    return (AlertStep){.changed = more_dead || state->clear_at_us != old_clear_at_us,
                       .forget = !state->firing && state->untold == 0 && !remembered};
}

void notices_fold(GPtrArray *notices)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < notices->len;) {
        Notice *notice = notices->pdata[i];
        char *key = g_strdup_printf("%d %s %s", notice->kind, notice->route, notice->cause);
        Notice *earlier = g_hash_table_lookup(latest, key);
        if (earlier == NULL || !earlier->firing || !notice->firing) {
            g_hash_table_replace(latest, key, notice);
            i++;
            continue;
        }
        g_free(key);
        earlier->count += notice->count;
        earlier->total = notice->total;
        earlier->told_at_us = notice->told_at_us;
        g_array_append_vals(earlier->row_ids, notice->row_ids->data, notice->row_ids->len);
        g_ptr_array_remove_index(notices, i);
    }
}

void notices_keep_latest(GPtrArray *notices, guint most)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = notices->len; i-- > 0;) {
        const Notice *notice = notices->pdata[i];
        char *key = g_strdup_printf("%d %s %s", notice->kind, notice->route,
                                    alert_kind_is_by_cause(notice->kind) ? notice->cause : "");
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1;
        g_hash_table_replace(counts, key, GUINT_TO_POINTER(count));
        if (count > most)
            g_ptr_array_remove_index(notices, i);
    }
}

int64_t channel_gap_us(int64_t per_minute, int64_t instances)
{
    if (per_minute == 0)
        return 0;
    /* The spare second allows for requests that take different times to arrive. */
    return (MINUTE + SECOND) / MAX(per_minute / MAX(instances, 1), 1);
}

int64_t alert_backoff_us(int64_t failures, int64_t retry_after_us, uint32_t jitter)
{
    return retry_decide(&BACKOFF, failures - 1, MIN(retry_after_us, LONGEST_RETRY_AFTER_US), jitter).delay_us;
}
