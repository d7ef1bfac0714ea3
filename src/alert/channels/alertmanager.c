/* Prometheus Alertmanager, API v2. It knows an alert by its labels, and ends one that is not sent again. */
#include "alert/channel_type.h"
#include "alert/wording.h"

#define ALERTS_IN_A_CALL 200
#define RESENDS_TO_EXPIRY 5

static json_object *alert_of(const ChannelCall *call, const Notice *notice)
{
    json_object *alert = json_object_new_object();
    json_object *labels = channel_add_object(alert, "labels");
    channel_add_text(labels, "alertname", alert_kind_camel_name(notice->kind));
    channel_add_text(labels, "service", "outboxd");
    channel_add_text(labels, "database", notice->database);
    channel_add_text(labels, "route", notice->route);
    channel_add_text(labels, "instance", notice->instance);
    if (alert_kind_is_by_cause(notice->kind))
        channel_add_text(labels, "cause", notice->cause);

    g_autofree char *summary = notice_summary(notice);
    g_autofree char *command = notice_command(notice);
    json_object *annotations = channel_add_object(alert, "annotations");
    channel_add_text(annotations, "summary", summary);
    channel_add_text(annotations, "command", command);

    /* The database's clock may be ahead, and an alert that ends in the future still fires. */
    int64_t told_at_us = MIN(notice->told_at_us, call->now_us);
    channel_add_time(alert, "startsAt", MIN(notice->started_at_us, told_at_us));
    channel_add_time(alert, "endsAt",
                     notice->firing ? call->now_us + RESENDS_TO_EXPIRY * call->settings->resend_us : told_at_us);
    return alert;
}

static size_t compose(ChannelCall *call, Notice *const *notices, size_t count)
{
    json_object *alerts = json_object_new_array();
    count = MIN(count, ALERTS_IN_A_CALL);
    for (size_t i = 0; i < count; i++)
        json_object_array_add(alerts, alert_of(call, notices[i]));
    channel_set_body(call, alerts);
    return count;
}

const ChannelType ALERTMANAGER_CHANNEL = {.path = "/api/v2/alerts", .compose = compose};
