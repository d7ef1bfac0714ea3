/* A stream of frames from a server, and the verdict on each. */
#include "core/encoding.h"
#include "fuzz.h"
#include "sink/rocketmq/judge.h"

static const RocketSinkConfig CONFIG = {.access_key = "user", .secret_key = "s3cret", .security_token = "t0ken"};

static void check_error(char *error)
{
    g_assert(text_is_plain(error, strlen(error)));
    g_assert(strstr(error, CONFIG.secret_key) == NULL && strstr(error, CONFIG.security_token) == NULL);
    g_free(error);
}

static void judge(const RocketReply *reply)
{
    RocketEnd end = {reply, .was_sent = true};
    RocketVerdict verdict = rocket_judge_send(&CONFIG, &end);
    g_assert((verdict.outcome == OUTCOME_ACKNOWLEDGED) == (reply->code == 0 && reply->has_offset));
    if (verdict.outcome != OUTCOME_ACKNOWLEDGED)
        check_error(verdict.error);
    check_error(rocket_judge_lookup(&CONFIG, "orders", &end).error);
}

static void fuzz(Bytes input)
{
    Bytes rest = input;
    for (RocketReply reply; rocket_read_reply(&rest, &reply) == ROCKET_READ_FRAME; input = rest) {
        g_assert(rest.length < input.length && reply.body.data + reply.body.length == rest.data);
        judge(&reply);
        rocket_reply_clear(&reply);
        Bytes cut_short = {input.data, input.length - rest.length - 1};
        g_assert(rocket_read_reply(&cut_short, &reply) == ROCKET_READ_MORE);
    }
    g_assert(rest.data == input.data);
}
