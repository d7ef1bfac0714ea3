#include <string.h>

#include "core/json_syntax.h"
#include "sink/event.h"
#include "sink/http/batch.h"
#include "sink/http/judge.h"
#include "sink/http/signature.h"

static Bytes bytes(const char *text)
{
    return (Bytes){text, text != NULL ? strlen(text) : 0};
}

static Message *make_message(const char *topic, const char *idempotency_key, const char *payload)
{
    MessageRow row = {
        .origin = {.row_id = 42, .created_at_us = INT64_C(1614265330000123)},
        .topic = bytes(topic),
        .key = bytes("k \"1\""),
        .idempotency_key = bytes(idempotency_key),
        .payload = bytes(payload),
    };
    return message_new(0xabc, &row);
}

static Config *parse_route(const char *settings)
{
    g_autofree char *text = g_strdup_printf(
        "{databases: {main: {url: 'sqlite:x'}}, routes: {hook: {http: {url: 'http://127.0.0.1:1/', %s}}}}", settings);
    g_autoptr(GError) error = NULL;
    Config *config = config_parse("test.yaml", text, strlen(text), &error);
    g_assert_no_error(error);
    return config;
}

static void test_public_signature_vector(void)
{
    g_autoptr(Config) config = parse_route("secret: whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
    g_autoptr(Signer) signer = signer_new(config_route(config, "hook")->http->secrets);
    g_autoptr(GString) lines = g_string_new(NULL);
    Bytes body[] = {bytes("{\"test\": "), bytes("2432232314}")};
    signer_add_headers(signer, lines, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330 * SECOND, body, 2);
    g_assert_cmpstr(lines->str, ==,
                    "webhook-id: msg_p5jXN8AQM9LWM0D4loKWxJek\r\n"
                    "webhook-timestamp: 1614265330\r\n"
                    "webhook-signature: v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=\r\n");
}

static void test_binary_mode_headers(void)
{
    g_autoptr(Message) message = make_message("订单.a:b", "50% \\\"x\":y", "{}");
    g_autoptr(GString) lines = g_string_new(NULL);
    format_add_headers(&(Format){0}, message, lines);
    g_autofree char *expected = g_strconcat("content-type: application/json\r\nce-id: ", message->id,
                                            "\r\nce-specversion: 1.0\r\n"
                                            "ce-source: urn:outboxd:0000000000000abc\r\n"
                                            "ce-type: %E8%AE%A2%E5%8D%95.a:b\r\n"
                                            "ce-subject: k%20%221%22\r\n"
                                            "ce-time: 2021-02-25T15:02:10.000123Z\r\n"
                                            "idempotency-key: \"%E8%AE%A2%E5%8D%95.a%3Ab:50%25%20%5C%22x%22:y\"\r\n",
                                            NULL);
    g_assert_cmpstr(lines->str, ==, expected);
}

static char *random_text(void)
{
    static const char *const PARTS[] = {"a", ":", "%", "3A", "\"", "\\", " ", "é"};
    GString *text = g_string_new(NULL);
    for (int count = g_test_rand_int_range(1, 6); count > 0; count--)
        g_string_append(text, PARTS[g_test_rand_int_range(0, G_N_ELEMENTS(PARTS))]);
    return g_string_free(text, false);
}

static void test_idempotency_key_can_be_taken_apart(void)
{
    for (int round = 0; round < 2000; round++) {
        g_autofree char *topic = random_text();
        g_autofree char *key = random_text();
        g_autoptr(GString) text = g_string_new(NULL);
        event_append_idempotency_key(text, &(Message){.topic = topic, .idempotency_key = key});
        g_assert_true(g_str_is_ascii(text->str) && strpbrk(text->str, "\"\\ ") == NULL);
        const char *colon = strchr(text->str, ':');
        g_autofree char *read_topic = g_uri_unescape_segment(text->str, colon, NULL);
        g_autofree char *read_key = g_uri_unescape_string(colon + 1, NULL);
        g_assert_cmpstr(read_topic, ==, topic);
        g_assert_cmpstr(read_key, ==, key);
    }
}

static void test_json_syntax(void)
{
    // clang-format off
    static const char *const VALID[] = {
        "0", "-0.5e+10", "null", "\"\"", "\"\\u00e9\\ud83d\\ude00\\/é\"", "[ ]", "{ \"a\" : [1,\n{\"b\":false}] }",
    };
    static const char *const INVALID[] = {
        "", " 1", "{}\n", "01", "1.", ".5", "-", "+1", "1e", "NaN", "True", "nul", "'a'", "\"a", "\"\t\"", "\"\\x\"",
        "\"\\", "\"\\u12\"", "\"\\ud83d\"", "\"\\ude00\\ude00\"", "\"\xff\"", "[1,]", "[,1]", "[1}", "[", "{\"a\"}",
        "{\"a\":1,}", "{a:1}", "1,2", "1},{\"id\":2", "/**/1", "\xef\xbb\xbf{}",
    };
    // clang-format on
    for (size_t i = 0; i < G_N_ELEMENTS(VALID); i++)
        g_assert_true(json_is_one_value(bytes(VALID[i])));
    for (size_t i = 0; i < G_N_ELEMENTS(INVALID); i++)
        g_assert_false(json_is_one_value(bytes(INVALID[i])));
    g_assert_false(json_is_one_value((Bytes){"1\0002", 3}));

    for (size_t depth = JSON_SYNTAX_MAX_DEPTH; depth <= JSON_SYNTAX_MAX_DEPTH + 1; depth++) {
        g_autofree char *nested = g_strnfill(2 * depth, ']');
        memset(nested, '[', depth);
        g_assert_cmpint(json_is_one_value(bytes(nested)), ==, depth == JSON_SYNTAX_MAX_DEPTH);
    }
}

static void test_batch_borrows_large_payloads(void)
{
    g_autofree char *digits = g_strnfill(MIB, '7');
    g_autoptr(Message) message = make_message("a", NULL, digits);
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(Batch) batch = batch_new(&(Format){0}, (Message *[]){message, message}, 2, lines);
    g_assert_cmpuint(batch->pieces->len, ==, 5);
    g_assert_true(g_array_index(batch->pieces, Bytes, 3).data == message->payload.data);
    g_assert_cmpuint(batch->text->len, <, KIB);
}

static Delivery judge(const char *settings, HttpEnd end, int status, const char *body)
{
    g_autoptr(Config) config = parse_route(settings);
    const HttpSinkConfig *http = config_route(config, "hook")->http;
    g_autoptr(HttpTarget) target = http_target_new(&http->endpoint, NULL);
    g_auto(HttpAnswer) answer = {.end = end, .status = status, .body = g_string_new(body), .error = g_strdup("why")};
    Delivery delivery = {0};
    judge_answer(http, target, &answer, &delivery);
    g_assert_cmpint(delivery.error == NULL, ==, delivery.outcome == OUTCOME_ACKNOWLEDGED);
    g_clear_pointer(&delivery.error, g_free);
    return delivery;
}

static void test_outcomes(void)
{
    const struct {
        HttpEnd end;
        int status;
        Outcome outcome;
    } cases[] = {
        {HTTP_ANSWERED, 200, OUTCOME_ACKNOWLEDGED}, {HTTP_ANSWERED, 299, OUTCOME_ACKNOWLEDGED},
        {HTTP_ANSWERED, 302, OUTCOME_REJECTED},     {HTTP_ANSWERED, 409, OUTCOME_REJECTED},
        {HTTP_ANSWERED, 422, OUTCOME_REJECTED},     {HTTP_ANSWERED, 500, OUTCOME_REJECTED},
        {HTTP_ANSWERED, 429, OUTCOME_UNAVAILABLE},  {HTTP_ANSWERED, 502, OUTCOME_UNAVAILABLE},
        {HTTP_ANSWERED, 504, OUTCOME_UNAVAILABLE},  {HTTP_NOT_SENT, 0, OUTCOME_UNAVAILABLE},
        {HTTP_CUT_SHORT, 0, OUTCOME_UNKNOWN},       {HTTP_CUT_SHORT, 200, OUTCOME_UNKNOWN},
        {HTTP_CUT_SHORT, 503, OUTCOME_UNAVAILABLE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Delivery delivery = judge("dead_on: [422]", cases[i].end, cases[i].status, "");
        g_assert_cmpint(delivery.outcome, ==, cases[i].outcome);
        g_assert_cmpint(delivery.permanent, ==, cases[i].status == 422);
    }
}

static void test_success_rule(void)
{
    const struct {
        const char *equals, *body;
        bool met;
    } cases[] = {
        {"0", "{\"code\":0}", true},
        {"0", "\xef\xbb\xbf {\"code\": 0.0}\r\n", true},
        {"0", "{\"code\":\"0\"}", false},
        {"0", "{\"code\":false}", false},
        {"0", "{\"code\":null}", false},
        {"0", "{\"code\":0", false},
        {"0", "{\"code\":0}{\"code\":1}", false},
        {"0", "null", false},
        {"0", "", false},
        {"ok", "{\"code\":\"ok\"}", true},
        {"null", "{\"code\":null}", true},
        {"null", "{}", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *settings = g_strdup_printf("success: {json: /code, equals: %s}", cases[i].equals);
        g_assert_cmpint(judge(settings, HTTP_ANSWERED, 200, cases[i].body).outcome, ==,
                        cases[i].met ? OUTCOME_ACKNOWLEDGED : OUTCOME_REJECTED);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sink/public-signature-vector", test_public_signature_vector);
    g_test_add_func("/sink/binary-mode-headers", test_binary_mode_headers);
    g_test_add_func("/sink/idempotency-key-can-be-taken-apart", test_idempotency_key_can_be_taken_apart);
    g_test_add_func("/sink/json-syntax", test_json_syntax);
    g_test_add_func("/sink/batch-borrows-large-payloads", test_batch_borrows_large_payloads);
    g_test_add_func("/sink/outcomes", test_outcomes);
    g_test_add_func("/sink/success-rule", test_success_rule);
    return g_test_run();
}
