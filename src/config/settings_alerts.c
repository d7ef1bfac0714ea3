/* The settings of alerts and their channels. */
#include <string.h>

#include "config/settings.h"

#define PREFIX_MAX_BYTES 100

static bool finish_channel_settings(Reader *reader, const Node *node, void *target)
{
    const ChannelSettings *settings = target;
    if (settings->prefix != NULL && strlen(settings->prefix) > PREFIX_MAX_BYTES)
        return reader_fail(reader, place_of(node, "prefix"), "the prefix is longer than %d bytes", PREFIX_MAX_BYTES);
    return finish_endpoint(reader, node, target);
}

// clang-format off
#define PREFIX_SETTING \
    {"prefix", read_text, offsetof(ChannelSettings, prefix), \
     .doc = "The first line of every message, such as a keyword that the robot demands. At most 100 bytes."}
// clang-format on

static const Setting WEBHOOK_SETTINGS[] = {
    ENDPOINT_SETTINGS(ChannelSettings),
    SECRET_SETTING(ChannelSettings),
    {0},
};
static const Section WEBHOOK = {WEBHOOK_SETTINGS, sizeof(ChannelSettings), finish_channel_settings};

static const Setting ALERTMANAGER_SETTINGS[] = {
    ENDPOINT_SETTINGS(ChannelSettings),
    {"resend", read_duration, offsetof(ChannelSettings, resend_us), "1m", .min = SECOND, .max = HOUR,
     .doc = "How often a firing alert is sent again. It expires in Alertmanager after five times as long."},
    {0},
};
static const Section ALERTMANAGER = {ALERTMANAGER_SETTINGS, sizeof(ChannelSettings), finish_channel_settings};

static const Setting CHAT_SETTINGS[] = {ENDPOINT_SETTINGS(ChannelSettings), PREFIX_SETTING, {0}};
static const Section CHAT = {CHAT_SETTINGS, sizeof(ChannelSettings), finish_channel_settings};

static const Setting SIGNED_CHAT_SETTINGS[] = {
    ENDPOINT_SETTINGS(ChannelSettings),
    PREFIX_SETTING,
    {"secret", read_text, offsetof(ChannelSettings, robot_secret),
     .doc = "The robot's signing secret, as the service shows it."},
    {0},
};
static const Section SIGNED_CHAT = {SIGNED_CHAT_SETTINGS, sizeof(ChannelSettings), finish_channel_settings};

static bool finish_channel(Reader *reader, const Node *node, void *target)
{
    ChannelConfig *channel = target;
    int kinds = 0;
    for (ChannelKind kind = 0; kind < CHANNEL_KINDS; kind++) {
        if (channel->settings[kind] != NULL) {
            channel->kind = kind;
            kinds++;
        }
    }
    return kinds == 1 || reader_fail(reader, node,
                                     "a channel has exactly one kind\nhint: write one such as webhook: {url: ...}, "
                                     "and give each further one a name of its own");
}

static const Setting CHANNEL_SETTINGS[] = {
    {"webhook", read_section, offsetof(ChannelConfig, settings[CHANNEL_WEBHOOK]), .section = &WEBHOOK,
     .doc = "Any service that takes JSON."},
    {"alertmanager", read_section, offsetof(ChannelConfig, settings[CHANNEL_ALERTMANAGER]), .section = &ALERTMANAGER,
     .doc = "A Prometheus Alertmanager. `/api/v2/alerts` is added to a URL that lacks it."},
    {"slack", read_section, offsetof(ChannelConfig, settings[CHANNEL_SLACK]), .section = &CHAT,
     .doc = "A Slack incoming webhook."},
    {"dingtalk", read_section, offsetof(ChannelConfig, settings[CHANNEL_DINGTALK]), .section = &SIGNED_CHAT,
     .doc = "A DingTalk group robot."},
    {"wecom", read_section, offsetof(ChannelConfig, settings[CHANNEL_WECOM]), .section = &CHAT,
     .doc = "A WeCom group robot."},
    {"feishu", read_section, offsetof(ChannelConfig, settings[CHANNEL_FEISHU]), .section = &SIGNED_CHAT,
     .doc = "A Feishu or Lark group bot."},
    {0},
};
const Section CHANNEL_SECTION = {CHANNEL_SETTINGS, sizeof(ChannelConfig), finish_channel};

static const Setting ALERT_AFTER_SETTINGS[] = {
    {"backlog", read_duration, offsetof(AlertThresholds, backlog_us), "5m", .min = SECOND, .max = NEVER,
     .doc =
         "The age of the oldest message that a route has not tried yet, and how late a half message's check may be."},
    {"stalled_sequencer", read_duration, offsetof(AlertThresholds, stalled_sequencer_us), "1m", .min = SECOND,
     .max = NEVER, .doc = "How long committed messages may stay in `outbox_message` while none leaves it."},
    {"unserved_route", read_duration, offsetof(AlertThresholds, unserved_route_us), "5m", .min = SECOND, .max = NEVER,
     .doc = "How long a route may be in no running instance's config. Leave room for a deploy."},
    {"transaction_in_doubt", read_duration, offsetof(AlertThresholds, transaction_in_doubt_us), "1m", .min = SECOND,
     .max = NEVER, .doc = "How long a [two-phase transaction](transactions.md) may stay unfinished."},
    {"unreachable_database", read_duration, offsetof(AlertThresholds, unreachable_database_us), "30s", .min = SECOND,
     .max = NEVER, .doc = "How long a database may fail to answer."},
    {"stuck_feed", read_duration, offsetof(AlertThresholds, stuck_feed_us), "1m", .min = SECOND, .max = NEVER,
     .doc = "How long a [feed](feeds.md#monitoring) may keep failing."},
    {0},
};
const Section ALERT_AFTER_SECTION = {ALERT_AFTER_SETTINGS};
