#include "alert/own_alerts.h"

static void add(GPtrArray *alerts, AlertKind kind, const char *cause)
{
    Alert alert = {.kind = kind, .route = g_strdup(""), .cause = g_strdup(cause)};
    g_ptr_array_add(alerts, g_memdup2(&alert, sizeof alert));
}

GPtrArray *own_alerts_new(void)
{
    GPtrArray *alerts = g_ptr_array_new_with_free_func((GDestroyNotify)alert_free);
    add(alerts, ALERT_UNREACHABLE_DATABASE, "");
    return alerts;
}

static gboolean is_of_feed(const void *item, const void *name)
{
    const Alert *alert = item;
    return alert->kind == ALERT_STUCK_FEED && g_str_equal(alert->cause, name);
}

void own_alerts_add_feeds(GPtrArray *alerts, const Config *config, const char *database)
{
    for (guint i = 0; i < config->feeds->len; i++) {
        const FeedConfig *feed = config->feeds->pdata[i];
        if (g_str_equal(feed->into, database) &&
            !g_ptr_array_find_with_equal_func(alerts, feed->name, is_of_feed, NULL))
            add(alerts, ALERT_STUCK_FEED, feed->name);
    }
}

static bool has_feed(const Config *config, const char *database, const char *name)
{
    for (guint i = 0; i < config->feeds->len; i++) {
        const FeedConfig *feed = config->feeds->pdata[i];
        if (g_str_equal(feed->name, name))
            return g_str_equal(feed->into, database);
    }
    return false;
}

Sight own_alerts_see_feed(const Config *config, const char *database, Troubles *troubles, const char *feed)
{
    Trouble trouble = troubles_read(troubles, feed);
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= trouble.ends_at_us || !has_feed(config, database, feed))
        return SIGHT_ABSENT;
    bool lasted = now_us - trouble.since_us >= config->alert_after.stuck_feed_us;
    return lasted && trouble.ends_at_us == NEVER ? SIGHT_PRESENT : SIGHT_UNSURE;
}
