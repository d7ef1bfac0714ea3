/* Slack, DingTalk, WeCom and Feishu: a plain-text message with a line for each notice. */
#include <string.h>

#include "alert/channel_type.h"
#include "alert/wording.h"

#define SLACK_BYTES 3000    /* a section's limit, in characters */
#define DINGTALK_BYTES 4000 /* cautious: it states no limit */
#define WECOM_BYTES 2048
#define FEISHU_BYTES 8000 /* still within its 20 KB a request if every character is escaped */

#define DINGTALK_THROTTLED 410100
#define WECOM_THROTTLED 45009

/* Even in plain text these services read <tags>, @names and addresses. Look-alikes mean nothing to them. */
static void defuse(GString *line)
{
    static const char *const LOOK_ALIKES[][2] = {{"<", "‹"}, {">", "›"}, {"@", "＠"}, {"&", "＆"}, {"://", "：//"}};
    for (size_t i = 0; i < G_N_ELEMENTS(LOOK_ALIKES); i++)
        g_string_replace(line, LOOK_ALIKES[i][0], LOOK_ALIKES[i][1], 0);
}

/* Sets count to how many fit. The limits on names, causes and the prefix let any one notice fit. */
static char *message_text(const ChannelCall *call, Notice *const *notices, size_t *count, size_t max_bytes)
{
    GString *text = g_string_new(call->settings->prefix);
    for (size_t i = 0; i < *count; i++) {
        g_autofree char *plain = notice_line(notices[i]);
        g_autoptr(GString) line = g_string_new(text->len > 0 ? "\n" : "");
        g_string_append_printf(line, "outboxd %s", plain);
        defuse(line);
        if (i > 0 && text->len + line->len > max_bytes)
            *count = i;
        else
            g_string_append(text, line->str);
    }
    return g_string_free(text, false);
}

static char *hmac_base64(const char *key, const char *message)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const unsigned char *)key, strlen(key));
    g_hmac_update(hmac, (const unsigned char *)message, -1);
    uint8_t digest[32];
    size_t length = sizeof digest;
    g_hmac_get_digest(hmac, digest, &length);
    return g_base64_encode(digest, length);
}

static bool has_code(json_object *answer, const char *name, int64_t code)
{
    json_object *member = json_object_object_get(answer, name);
    return json_object_is_type(member, json_type_int) && json_object_get_int64(member) == code;
}

/* The block is what is shown, with no markup and no links; `text` is for notifications. */
static size_t compose_slack(ChannelCall *call, Notice *const *notices, size_t count)
{
    g_autofree char *text = message_text(call, notices, &count, SLACK_BYTES);
    json_object *section = json_object_new_object();
    channel_add_text(section, "type", "section");
    json_object *content = channel_add_object(section, "text");
    channel_add_text(content, "type", "plain_text");
    channel_add_text(content, "text", text);
    json_object *blocks = json_object_new_array();
    json_object_array_add(blocks, section);

    json_object *body = json_object_new_object();
    channel_add_text(body, "text", text);
    json_object_object_add(body, "mrkdwn", json_object_new_boolean(false));
    json_object_object_add(body, "blocks", blocks);
    channel_set_body(call, body);
    return count;
}

static size_t compose_robot_text(ChannelCall *call, Notice *const *notices, size_t count, size_t max_bytes)
{
    g_autofree char *text = message_text(call, notices, &count, max_bytes);
    json_object *body = json_object_new_object();
    channel_add_text(body, "msgtype", "text");
    channel_add_text(channel_add_object(body, "text"), "content", text);
    channel_set_body(call, body);
    return count;
}

static size_t compose_dingtalk(ChannelCall *call, Notice *const *notices, size_t count)
{
    const char *secret = call->settings->robot_secret;
    if (secret != NULL) {
        int64_t now_ms = call->now_us / MILLISECOND;
        g_autofree char *message = g_strdup_printf("%" G_GINT64_FORMAT "\n%s", now_ms, secret);
        g_autofree char *signature = hmac_base64(secret, message);
        g_string_printf(call->query, "timestamp=%" G_GINT64_FORMAT "&sign=", now_ms);
        g_string_append_uri_escaped(call->query, signature, NULL, false);
    }
    return compose_robot_text(call, notices, count, DINGTALK_BYTES);
}

static bool dingtalk_accepts(json_object *answer, int64_t *retry_after_us)
{
    if (has_code(answer, "errcode", DINGTALK_THROTTLED))
        *retry_after_us = 10 * MINUTE; /* how long it blocks a robot */
    return has_code(answer, "errcode", 0);
}

static size_t compose_wecom(ChannelCall *call, Notice *const *notices, size_t count)
{
    return compose_robot_text(call, notices, count, WECOM_BYTES);
}

static bool wecom_accepts(json_object *answer, int64_t *retry_after_us)
{
    if (has_code(answer, "errcode", WECOM_THROTTLED))
        *retry_after_us = MINUTE;
    return has_code(answer, "errcode", 0);
}

static size_t compose_feishu(ChannelCall *call, Notice *const *notices, size_t count)
{
    g_autofree char *text = message_text(call, notices, &count, FEISHU_BYTES);
    json_object *body = json_object_new_object();
    if (call->settings->robot_secret != NULL) {
        g_autofree char *timestamp = g_strdup_printf("%" G_GINT64_FORMAT, call->now_us / SECOND);
        g_autofree char *key = g_strconcat(timestamp, "\n", call->settings->robot_secret, NULL);
        g_autofree char *signature = hmac_base64(key, "");
        channel_add_text(body, "timestamp", timestamp);
        channel_add_text(body, "sign", signature);
    }
    channel_add_text(body, "msg_type", "text");
    channel_add_text(channel_add_object(body, "content"), "text", text);
    channel_set_body(call, body);
    return count;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the table fixes the signature
static bool feishu_accepts(json_object *answer, G_GNUC_UNUSED int64_t *retry_after_us)
{
    return has_code(answer, json_object_object_get(answer, "code") != NULL ? "code" : "StatusCode", 0);
}

const ChannelType SLACK_CHANNEL = {.per_minute = 60, .compose = compose_slack};
const ChannelType DINGTALK_CHANNEL = {.per_minute = 20, .compose = compose_dingtalk, .accepts = dingtalk_accepts};
const ChannelType WECOM_CHANNEL = {.per_minute = 20, .compose = compose_wecom, .accepts = wecom_accepts};
const ChannelType FEISHU_CHANNEL = {.per_minute = 100, .compose = compose_feishu, .accepts = feishu_accepts};
