#include "sink/rocketmq/judge.h"

#include <string.h>

#include "core/text.h"

#define QUOTE_BYTES 300
#define SIGNATURE_FIELD "Signature="

enum {
    SYSTEM_ERROR = 1,
    SYSTEM_BUSY = 2,
    FLUSH_TIMEOUT = 10,
    NO_REPLICA = 11,
    REPLICA_TIMEOUT = 12,
    MESSAGE_ILLEGAL = 13,
    NOT_AVAILABLE = 14,
    NO_PERMISSION = 16,
    BAD_PARAMETER = 29,
};

typedef struct {
    int code;
    const char *phrase; /* in the remark, where one code has several meanings */
    const char *cause;
    Outcome outcome;
    RocketRemedy remedy;
    bool permanent;
} Meaning;

/* The first that fits counts. */
static const Meaning MEANINGS[] = {
    {SYSTEM_BUSY, "", "broker busy", OUTCOME_UNAVAILABLE, REMEDY_WAIT},
    {FLUSH_TIMEOUT, "", "stored, but not flushed to disk in time", OUTCOME_UNKNOWN},
    {NO_REPLICA, "", "stored, but no replica is available", OUTCOME_UNKNOWN},
    {REPLICA_TIMEOUT, "", "stored, but not replicated in time", OUTCOME_UNKNOWN},
    {MESSAGE_ILLEGAL, "", "message refused", OUTCOME_REJECTED, REMEDY_SPLIT, true},
    {SYSTEM_ERROR, "size exceeded", "message refused", OUTCOME_REJECTED, REMEDY_SPLIT, true},
    {NOT_AVAILABLE, "", "broker not available", OUTCOME_UNAVAILABLE, REMEDY_LOOK_UP},
    {NO_PERMISSION, "signature", "wrong credentials", OUTCOME_UNAVAILABLE},
    {NO_PERMISSION, "is not found", "wrong credentials", OUTCOME_UNAVAILABLE},
    {NO_PERMISSION, "is disabled", "wrong credentials", OUTCOME_UNAVAILABLE},
    {NO_PERMISSION, "username cannot be null", "wrong credentials, or none", OUTCOME_UNAVAILABLE},
    {SYSTEM_ERROR, "AclException", "wrong credentials, or no permission", OUTCOME_UNAVAILABLE}, /* before 5.3 */
    {NO_PERMISSION, "Sending message to topic[", "topic refused", OUTCOME_REJECTED, REMEDY_NONE, true},
    {NO_PERMISSION, "sending message is forbidden", "broker not available", OUTCOME_UNAVAILABLE, REMEDY_LOOK_UP},
    {NO_PERMISSION, "", "no permission", OUTCOME_REJECTED},
    {BAD_PARAMETER, "The specified topic", "topic refused", OUTCOME_REJECTED, REMEDY_NONE, true},
    {SYSTEM_ERROR, "The specified topic", "topic refused", OUTCOME_REJECTED, REMEDY_NONE, true},
    {BAD_PARAMETER, "queueId", "no such queue", OUTCOME_UNAVAILABLE, REMEDY_LOOK_UP},
    {SYSTEM_ERROR, "queueId", "no such queue", OUTCOME_UNAVAILABLE, REMEDY_LOOK_UP},
    {ROCKET_NO_TOPIC, "", "no such topic", OUTCOME_REJECTED, REMEDY_LOOK_UP},
};

/* A server may quote the request, and a refusal the user's name. */
static char *quote(const RocketSinkConfig *config, const char *remark)
{
    g_autoptr(GString) text = g_string_new(remark);
    const char *const secrets[] = {config->security_token, config->secret_key, config->access_key};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (secrets[i] != NULL)
            g_string_replace(text, secrets[i], "***", 0);
    }
    const char *signature = strstr(text->str, SIGNATURE_FIELD);
    return text_clean(text->str, signature != NULL ? (size_t)(signature - text->str) : text->len, QUOTE_BYTES);
}

static RocketVerdict judge_refusal(const RocketSinkConfig *config, const RocketReply *reply, const char *server)
{
    g_autofree char *remark = quote(config, reply->remark);
    for (const Meaning *meaning = MEANINGS; meaning < MEANINGS + G_N_ELEMENTS(MEANINGS); meaning++) {
        if (meaning->code == reply->code && strstr(reply->remark, meaning->phrase) != NULL)
            return (RocketVerdict){meaning->outcome, meaning->permanent, meaning->remedy,
                                   g_strconcat(meaning->cause, remark[0] != '\0' ? ": " : "", remark, NULL)};
    }
    return (RocketVerdict){OUTCOME_UNAVAILABLE,
                           .error = g_strdup_printf("%s error %d: %s", server, reply->code, remark)};
}

RocketVerdict rocket_judge_send(const RocketSinkConfig *config, const RocketEnd *end)
{
    if (end->reply == NULL && end->was_sent)
        return (RocketVerdict){OUTCOME_UNKNOWN, .error = g_strdup(end->error)};
    if (end->reply == NULL)
        return (RocketVerdict){OUTCOME_UNAVAILABLE, .remedy = REMEDY_LOOK_UP, .error = g_strdup(end->error)};
    if (end->reply->code != ROCKET_SUCCESS)
        return judge_refusal(config, end->reply, "broker");
    if (!end->reply->has_offset)
        return (RocketVerdict){OUTCOME_UNKNOWN,
                               .error = g_strdup("bad reply: it does not say that anything was stored")};
    return (RocketVerdict){OUTCOME_ACKNOWLEDGED};
}

RocketVerdict rocket_judge_lookup(const RocketSinkConfig *config, const char *topic, const RocketEnd *end)
{
    if (end->reply == NULL)
        return (RocketVerdict){OUTCOME_UNAVAILABLE, .error = g_strconcat("name server, ", end->error, NULL)};
    if (end->reply->code == ROCKET_SUCCESS)
        return (RocketVerdict){OUTCOME_UNAVAILABLE, .error = g_strdup("name server, bad reply: it lists no queues")};
    if (end->reply->code != ROCKET_NO_TOPIC)
        return judge_refusal(config, end->reply, "name server");
    if (!rocket_name_is_valid(topic))
        return (RocketVerdict){OUTCOME_REJECTED, .permanent = true,
                               .error = g_strdup("topic refused: RocketMQ allows only " ROCKET_NAME_RULE)};
    const char *next = config->create_topics ? "and none creates topics" : "so create it or set create_topics";
    return (RocketVerdict){OUTCOME_REJECTED,
                           .error = g_strdup_printf("no such topic: no running broker has %s, %s", topic, next)};
}
