#include "alert/wording.h"

static const struct {
    const char *name, *camel_name;
    const char *firing, *resolved;
} KINDS[ALERT_KINDS] = {
    [ALERT_DEAD_LETTERS] = {"dead_letters", "OutboxDeadLetters", NULL, "no dead letters are left"},
    [ALERT_THROTTLED_ROUTE] = {"throttled_route", "OutboxThrottledRoute", "throttled, as its deliveries keep failing",
                               "no longer throttled"},
    [ALERT_BACKLOG] = {"backlog", "OutboxBacklog", "messages are waiting", "the backlog is no longer old"},
    [ALERT_STALLED_SEQUENCER] = {"stalled_sequencer", "OutboxStalledSequencer",
                                 "the sequencer has stalled, so no new message is delivered",
                                 "the sequencer is no longer stalled"},
    [ALERT_UNSERVED_ROUTE] = {"unserved_route", "OutboxUnservedRoute",
                              "no running instance serves it; put it back in a config, or drop it",
                              "it is served again, or was dropped"},
    [ALERT_TRANSACTION_IN_DOUBT] = {"transaction_in_doubt", "OutboxTransactionInDoubt",
                                    "a two-phase transaction is unfinished, and its branches may hold locks",
                                    "no two-phase transaction is in doubt"},
    [ALERT_UNREACHABLE_DATABASE] = {"unreachable_database", "OutboxUnreachableDatabase", "unreachable",
                                    "reachable again"},
    [ALERT_UNDECIDED_HALF] = {"undecided_half", "OutboxUndecidedHalf", "half messages are undecided",
                              "no half message is left unanswered"},
    [ALERT_TEST] = {"test", "OutboxTest", "this is a test of the channel, and needs no action", "the test is over"},
    [ALERT_MISSING_MESSAGES] = {"missing_messages", "OutboxMissingMessages", "business rows have no message",
                                "every row in the window has its message"},
    [ALERT_FAILED_RECONCILE] = {"failed_reconcile", "OutboxFailedReconcile", "business rows cannot be checked",
                                "business rows can be checked again"},
    [ALERT_STUCK_FEED] = {"stuck_feed", "OutboxStuckFeed", "a feed is stuck", "a feed is no longer stuck"},
};

const char *alert_kind_name(AlertKind kind)
{
    return KINDS[kind].name;
}

const char *alert_kind_camel_name(AlertKind kind)
{
    return KINDS[kind].camel_name;
}

bool alert_kind_is_of_reconcile(AlertKind kind)
{
    return kind == ALERT_MISSING_MESSAGES || kind == ALERT_FAILED_RECONCILE;
}

bool alert_kind_is_by_cause(AlertKind kind)
{
    return kind == ALERT_DEAD_LETTERS || kind == ALERT_STUCK_FEED || alert_kind_is_of_reconcile(kind);
}

static void append_dead_letters(GString *text, const Notice *notice)
{
    int64_t shown = notice->count > 0 ? notice->count : notice->total;
    g_string_append_printf(text, "%" G_GINT64_FORMAT " %sdead letter%s", shown, notice->count > 0 ? "new " : "",
                           shown == 1 ? "" : "s");
    if (notice->total > shown)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " in all", notice->total);
}

char *notice_summary(const Notice *notice)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "database %s%s%s: ", notice->database, notice->route[0] != '\0' ? ", route " : "",
                    notice->route);
    bool dead = notice->kind == ALERT_DEAD_LETTERS;
    if (dead && notice->firing)
        append_dead_letters(text, notice);
    else
        g_string_append(text, notice->firing ? KINDS[notice->kind].firing : KINDS[notice->kind].resolved);
    if (dead && !notice->firing)
        g_string_append_printf(text, " of %" G_GINT64_FORMAT, notice->total);
    if (notice->instance != NULL)
        g_string_append_printf(text, " %s %s", notice->kind == ALERT_STUCK_FEED ? "on" : "from", notice->instance);
    if (notice->cause[0] != '\0' && (notice->firing || alert_kind_is_by_cause(notice->kind)))
        g_string_append_printf(text, ": %s", notice->cause);
    return g_string_free(text, false);
}

char *notice_command(const Notice *notice)
{
    if (notice->kind == ALERT_DEAD_LETTERS)
        return g_strconcat("outboxd dead list ", notice->route[0] != '\0' ? "--route " : "--no-route", notice->route,
                           NULL);
    if (notice->kind == ALERT_UNDECIDED_HALF)
        return g_strdup("outboxd half list");
    if (notice->kind == ALERT_UNSERVED_ROUTE)
        return g_strdup_printf("outboxd route drop %s --dry-run", notice->route);
    if (notice->kind == ALERT_TRANSACTION_IN_DOUBT)
        return g_strdup("outboxd transaction list");
    if (notice->kind == ALERT_TEST || alert_kind_is_of_reconcile(notice->kind))
        return g_strdup("outboxd doctor");
    return notice->kind != ALERT_STUCK_FEED ? g_strdup("outboxd status") : NULL;
}

char *notice_line(const Notice *notice)
{
    g_autofree char *summary = notice_summary(notice);
    if (!notice->firing)
        return g_strconcat("resolved: ", summary, NULL);
    g_autofree char *command = notice_command(notice);
    return g_strconcat("alert: ", summary, "; see: ", command != NULL ? command : "its log", NULL);
}

void notice_log(const Notice *notice)
{
    g_autofree char *line = notice_line(notice);
    g_log(G_LOG_DOMAIN, notice->firing ? G_LOG_LEVEL_WARNING : G_LOG_LEVEL_MESSAGE, "%s", line);
}
