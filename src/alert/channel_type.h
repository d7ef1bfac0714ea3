/* What each kind of channel provides. None of it does I/O. */
#pragma once

#include <json.h>

#include "store/notices.h"

typedef struct {
    const ChannelSettings *settings;
    int64_t now_us;
    GString *headers;
    GString *query; /* to add to the URL's */
    GString *body;
} ChannelCall;

typedef struct {
    const char *path; /* that the URL must end in, or NULL */
    int64_t per_minute;
    /* Fills in the call, and returns how many of the notices it carries: at least one. */
    size_t (*compose)(ChannelCall *call, Notice *const *notices, size_t count);
    /* For services that refuse inside a 2xx answer; else NULL. May set how long to wait. */
    bool (*accepts)(json_object *answer, int64_t *retry_after_us);
} ChannelType;

extern const ChannelType WEBHOOK_CHANNEL, ALERTMANAGER_CHANNEL, SLACK_CHANNEL, DINGTALK_CHANNEL, WECOM_CHANNEL,
    FEISHU_CHANNEL;

/* Takes the JSON. */
void channel_set_body(ChannelCall *call, json_object *body);

/* Each adds a member, and the first only if the text is neither NULL nor empty. */
void channel_add_text(json_object *object, const char *name, const char *text);
void channel_add_time(json_object *object, const char *name, int64_t time_us);
json_object *channel_add_object(json_object *object, const char *name);
