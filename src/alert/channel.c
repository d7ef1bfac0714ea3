#include "alert/channel.h"

#include <string.h>

#include "alert/channel_type.h"
#include "core/timestamp.h"
#include "http/headers.h"

#define ANSWER_BYTES (8 * KIB)

static const ChannelType *const TYPES[CHANNEL_KINDS] = {
    [CHANNEL_WEBHOOK] = &WEBHOOK_CHANNEL, [CHANNEL_ALERTMANAGER] = &ALERTMANAGER_CHANNEL,
    [CHANNEL_SLACK] = &SLACK_CHANNEL,     [CHANNEL_DINGTALK] = &DINGTALK_CHANNEL,
    [CHANNEL_WECOM] = &WECOM_CHANNEL,     [CHANNEL_FEISHU] = &FEISHU_CHANNEL,
};

struct Channel {
    const ChannelType *type;
    const ChannelSettings *settings;
    HttpTarget *target;
    HttpCaller *caller;
};

void channel_set_body(ChannelCall *call, json_object *body)
{
    g_string_assign(call->body, json_object_to_json_string_ext(body, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(body);
}

void channel_add_text(json_object *object, const char *name, const char *text)
{
    if (text != NULL && text[0] != '\0')
        json_object_object_add(object, name, json_object_new_string(text));
}

void channel_add_time(json_object *object, const char *name, int64_t time_us)
{
    g_autofree char *text = timestamp_format(time_us);
    channel_add_text(object, name, text);
}

json_object *channel_add_object(json_object *object, const char *name)
{
    json_object *member = json_object_new_object();
    json_object_object_add(object, name, member);
    return member;
}

static HttpTarget *target_with(const Channel *channel, const char *more_query, GError **error)
{
    HttpEndpoint endpoint = channel->settings->endpoint;
    size_t path_end = strcspn(endpoint.url, "?#");
    g_autoptr(GString) url = g_string_new_len(endpoint.url, (gssize)path_end);
    const char *path = channel->type->path;
    while (path != NULL && g_str_has_suffix(url->str, "/"))
        g_string_truncate(url, url->len - 1);
    if (path != NULL && !g_str_has_suffix(url->str, path))
        g_string_append(url, path);
    g_string_append_len(url, endpoint.url + path_end, (gssize)strcspn(endpoint.url + path_end, "#"));
    if (more_query[0] != '\0')
        g_string_append_printf(url, "%c%s", endpoint.url[path_end] == '?' ? '&' : '?', more_query);
    endpoint.url = url->str;
    return http_target_new(&endpoint, error);
}

Channel *channel_open(const ChannelConfig *config, GError **error)
{
    Channel channel = {TYPES[config->kind], config->settings[config->kind]};
    channel.target = target_with(&channel, "", error);
    if (channel.target == NULL) {
        g_prefix_error(error, "alert channel %s: ", config->name);
        return NULL;
    }
    channel.caller = http_caller_new();
    return g_memdup2(&channel, sizeof channel);
}

void channel_free(Channel *channel)
{
    http_caller_free(channel->caller);
    http_target_unref(channel->target);
    g_free(channel);
}

int64_t channel_per_minute(const Channel *channel)
{
    return channel->type->per_minute;
}

static bool is_accepted(const Channel *channel, const HttpAnswer *answer, int64_t *retry_after_us)
{
    if (!http_answer_is_success(answer) || channel->type->accepts == NULL)
        return http_answer_is_success(answer);
    json_object *body = answer->body != NULL ? json_tokener_parse(answer->body->str) : NULL;
    bool accepted = channel->type->accepts(body, retry_after_us);
    json_object_put(body);
    return accepted;
}

/* For an answer that was not accepted. A 403 may come from a firewall that reads bodies. */
static bool may_be_for_content(const HttpAnswer *answer)
{
    return http_answer_is_success(answer) || answer->status == 400 || answer->status == 403 || answer->status == 413 ||
           answer->status == 422;
}

ChannelResult channel_send(Channel *channel, Notice *const *notices, size_t count)
{
    g_autoptr(GString) headers = g_string_new(NULL);
    g_autoptr(GString) query = g_string_new(NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    ChannelCall call = {channel->settings, g_get_real_time(), headers, query, body};
    size_t carried = channel->type->compose(&call, notices, count);

    g_autoptr(GError) error = NULL;
    g_autoptr(HttpTarget) target =
        query->len > 0 ? target_with(channel, query->str, &error) : http_target_ref(channel->target);
    if (error != NULL)
        return (ChannelResult){.error = g_strdup(error->message)};
    if (!http_target_owns_header(target, "content-type"))
        http_add_header(headers, "content-type", "application/json");

    HttpRequest request = {target, {headers->str, headers->len}, &(Bytes){body->str, body->len}, 1, ANSWER_BYTES};
    g_auto(HttpAnswer) answer = http_call(channel->caller, &request);
    int64_t retry_after_us = answer.retry_after_us;
    if (is_accepted(channel, &answer, &retry_after_us))
        return (ChannelResult){.sent = carried};
    return (ChannelResult){.error = http_answer_describe(&answer, target),
                           .retry_after_us = retry_after_us,
                           .refused = retry_after_us == 0 && may_be_for_content(&answer)};
}

void channel_cancel(Channel *channel)
{
    http_caller_cancel(channel->caller);
}
