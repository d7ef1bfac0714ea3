/* One notice a request, as JSON with Standard Webhooks headers. */
#include "alert/channel_type.h"
#include "alert/wording.h"
#include "sink/http/signature.h"

#define ID_LENGTH 32

static size_t compose(ChannelCall *call, Notice *const *notices, G_GNUC_UNUSED size_t count)
{
    const Notice *notice = notices[0];
    g_autofree char *summary = notice_summary(notice);
    g_autofree char *command = notice_command(notice);
    json_object *body = json_object_new_object();
    channel_add_text(body, "kind", alert_kind_name(notice->kind));
    channel_add_text(body, "status", notice->firing ? "firing" : "resolved");
    channel_add_text(body, "database", notice->database);
    channel_add_text(body, "route", notice->route);
    channel_add_text(body, "cause", notice->cause);
    channel_add_text(body, "instance", notice->instance);
    if (notice->kind == ALERT_DEAD_LETTERS) {
        json_object_object_add(body, "count", json_object_new_int64(notice->count));
        json_object_object_add(body, "total", json_object_new_int64(notice->total));
    }
    channel_add_time(body, "started_at", notice->started_at_us);
    channel_add_time(body, "at", notice->told_at_us);
    channel_add_text(body, "summary", summary);
    channel_add_text(body, "command", command);
    channel_set_body(call, body);

    /* So a repeat has the same id, whichever instance sends it. */
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, call->body->str, -1);
    id[ID_LENGTH] = '\0';
    g_autoptr(Signer) signer = signer_new(call->settings->secrets);
    signer_add_headers(signer, call->headers, id, call->now_us, &(Bytes){call->body->str, call->body->len}, 1);
    return 1;
}

const ChannelType WEBHOOK_CHANNEL = {.compose = compose};
