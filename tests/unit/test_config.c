#include <string.h>

#include "config/setting.h"
#include "core/error.h"

#define DATABASE "databases: {shop: {url: 'sqlite:shop.db'}}\n"
#define ROUTE DATABASE "routes:\n  sms:\n    http: {url: 'http://127.0.0.1/'}\n"
#define HTTP DATABASE "routes:\n  sms:\n    http:\n      url: https://127.0.0.1/\n"

static Config *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    Config *config = config_parse("etc/o.yaml", text, strlen(text), &error);
    g_assert_no_error(error);
    return config;
}

static void assert_list(char **list, const char *joined)
{
    g_autofree char *text = g_strjoinv(" ", list);
    g_assert_cmpstr(text, ==, joined);
}

static void assert_refused(const char *text, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(config_parse("o.yaml", text, strlen(text), &error));
    g_assert_error(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE);
    if (!g_pattern_match_simple(pattern, error->message) || strstr(error->message, "hunter2") != NULL)
        g_test_fail_printf("expected %s, got %s", pattern, error->message);
}

static void test_defaults(void)
{
    g_autoptr(Config) config = parse(ROUTE);
    const RouteConfig *route = config_route(config, "sms");
    assert_list(route->from, "shop");
    assert_list(route->topics, "#");
    assert_list(route->http->endpoint.headers, "");
    const int64_t backoff_us[] = {MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE};
    g_assert_cmpmem(route->retry.backoff_us, route->retry.steps * sizeof(int64_t), backoff_us, sizeof backoff_us);
    g_assert_cmpint(route->retry.max_retries, ==, 8);
    g_assert_cmpint(route->http->endpoint.timeout_us, ==, 15 * SECOND);
    g_assert_cmpint(route->http->batch, ==, 1);
    g_assert_cmpuint(route->http->secrets->len + route->http->dead_on->len, ==, 0);
    g_assert_cmpint(route->concurrency, ==, 64);
    g_assert_cmpint(route->rate_limit, ==, 0);
    g_assert_cmpint(route->shards, ==, 1);
    g_assert_true(route->throttle && route->on_dead == ON_DEAD_HOLD && !config->from_urls);
    g_assert_true(route->start_us == ROUTE_START_HEAD && route->expire_after_us == NEVER);
    g_assert_true(config->retention.log_us == DAY && config->retention.archive_us == NEVER &&
                  config->retention.dead_us == NEVER);
}

static void test_every_setting(void)
{
    g_autoptr(Config) config = parse(
        "routes:\n  sms:\n"
        "    from: [b, a]\n    topics: order.#\n    shards: 40\n    rate_limit: 200\n    on_dead: continue\n"
        "    throttle: no\n    start: 2030-01-01T08:00:00+08:00\n    renamed_from: text\n    expire_after: 1h30m\n"
        "    retry: {backoff: 250ms, max_retries: 0}\n"
        "    http: {url: 'https://h/', timeout: 1.5s, version: 2, headers: {X-A: b}, ca_file: ca.pem,\n"
        "      cert_file: /c.pem, key_file: ../k.pem, secret: [whsec_YWJj, whsec_YQ], batch: 9, dead_on: 422,\n"
        "      success: {json: /code, equals: '0'}}\n"
        "databases: {a: {url: 'sqlite:a.db'}, b: {url: 'mysql://h/b'}}\n"
        "retention: {log: 0, archive: 30d, dead: 7 days}\n");
    const RouteConfig *route = config_route(config, "sms");
    const HttpSinkConfig *http = route->http;
    g_assert_cmpstr(config_database(config, "a")->url, ==, "sqlite:etc/a.db");
    assert_list(route->from, "b a");
    assert_list(route->topics, "order.#");
    g_assert_true(route->concurrency == 80 && route->rate_limit == 200 && route->on_dead == ON_DEAD_CONTINUE);
    g_assert_true(!route->throttle && route->start_us == 1893456000 * SECOND && route->expire_after_us == 90 * MINUTE);
    g_assert_cmpstr(route->renamed_from, ==, "text");
    g_assert_true(route->retry.steps == 1 && route->retry.backoff_us[0] == 250000 && route->retry.max_retries == 0);
    g_assert_true(http->endpoint.timeout_us == 1500000 && http->endpoint.version == HTTP_VERSION_2 && http->batch == 9);
    assert_list(http->endpoint.headers, "x-a b");
    g_assert_cmpstr(http->endpoint.ca_file, ==, "etc/ca.pem");
    g_assert_cmpstr(http->endpoint.cert_file, ==, "/c.pem");
    g_assert_cmpstr(http->endpoint.key_file, ==, "etc/../k.pem");
    GBytes *const *keys = (GBytes *const *)http->secrets->pdata;
    g_assert_cmpmem(g_bytes_get_data(keys[0], NULL), g_bytes_get_size(keys[0]), "abc", 3);
    g_assert_cmpmem(g_bytes_get_data(keys[1], NULL), g_bytes_get_size(keys[1]), "a", 1);
    g_assert_cmpint(g_array_index(http->dead_on, int64_t, 0), ==, 422);
    g_assert_cmpstr(http->success_pointer, ==, "/code");
    g_assert_cmpstr(http->success_equals, ==, "\"0\"");
    g_assert_true(config->retention.log_us == 0 && config->retention.archive_us == 30 * DAY &&
                  config->retention.dead_us == 7 * DAY);
}

static void test_success_keeps_the_type_as_written(void)
{
    static const char *const CASES[][2] = {{"0", "0"},       {"True", "true"}, {"null", "null"},    {"OK", "\"OK\""},
                                           {"1.50", "1.50"}, {"''", "\"\""},   {"0000", "\"0000\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strdup_printf(HTTP "      success: {json: /a, equals: %s}\n", CASES[i][0]);
        g_autoptr(Config) config = parse(text);
        g_assert_cmpstr(config_route(config, "sms")->http->success_equals, ==, CASES[i][1]);
    }
}

static void test_environment_is_never_parsed_again(void)
{
    g_setenv("TEST_VALUE", "x', b: [${HOME}] # y", true);
    g_setenv("TEST_NUMBER", "7", true);
    g_autoptr(Config) config =
        parse(HTTP "      headers: {a: '<${TEST_VALUE}>', b: '$${HOME} $5 $$'}\n    shards: ${TEST_NUMBER}\n");
    assert_list(config_route(config, "sms")->http->endpoint.headers, "a <x', b: [${HOME}] # y> b ${HOME} $5 $$");
    g_assert_cmpint(config_route(config, "sms")->shards, ==, 7);
}

static void test_anchors_and_merges(void)
{
    g_autoptr(Config) config = parse("\xef\xbb\xbf---\r\n\r\n" DATABASE "x-a: &a {shards: 2, rate_limit: 5}\r\n"
                                     "x-b: &b {shards: 3, concurrency: 9, http: {url: 'http://h/'}}\r\n"
                                     "routes:\r\n  one: &one\r\n    rate_limit: 6\r\n    <<: [*a, *b]\r\n"
                                     "  two: *one\r\n---\r\n");
    const RouteConfig *route = config_route(config, "two");
    g_assert_true(route->shards == 2 && route->rate_limit == 6 && route->concurrency == 9);
}

static void test_mistakes_are_placed_and_explained(void)
{
    static const char *const CASES[][2] = {
        {"", "o.yaml:1:1: \"databases\" is missing\nhint: *"},
        {"databases: {}", "o.yaml:1:12: databases: expected 1 to *"},
        {"databases: [a]", "*expected a map of names*"},
        {"databases: {a: 'mysql://u:hunter2@h/d'}", "*databases.a: expected a map*url: ...*"},
        {"databases: {a: {'mysql://u:hunter2@h/d'}}", "*unknown key \"...\"*"},
        {"databases: {a: {url: mysql://u:a,hunter2,b@h/d}}", "*unknown key*has a comma"},
        {"databases: {a: {url: 'oracle://u:hunter2@h'}}", "o.yaml:1:22: databases.a.url: not a database URL*"},
        {"databases: {a: {url: '${TEST_UNSET}'}}", "*:1:22: *TEST_UNSET is not set*"},
        {"databases: {a: {url: '${A:-hunter2}'}}", "*takes no default*"},
        {"databases: {a: {url: ${A}}}", "*not valid YAML*quotes around \"${NAME}\"*"},
        {"databases: {a b: {url: 'sqlite:a'}}", "*:1:13: *not a valid name*"},
        {"databases:\n\ta: 1", "o.yaml:2:1: *not tabs*"},
        {"a: 1\n# caf\xe9\n", "o.yaml:2:*UTF-8*"},
        {"a: &a [*a]", "*no anchor*"},
        {"a: \"\\0\"", "*NUL"},
        {"a: !hunter2 b", "*tags*"},
        {DATABASE "---\n" DATABASE, "o.yaml:3:1: a second YAML document*"},
        {DATABASE "defaults: &d {}", "*must start with x-"},
        {ROUTE "    retry: {max_retrys: 1}", "o.yaml:5:13: routes.sms.retry: unknown key \"max_retrys\"\n"
                                             "hint: did you mean \"max_retries\"?"},
        {ROUTE "  sms: {}", "o.yaml:5:3: duplicate key \"sms\"*line 3*"},
        {ROUTE "    from: shp", "*unknown database \"shp\"\nhint: did you mean \"shop\"?"},
        {ROUTE "    from: [shop, shop]", "*listed twice"},
        {ROUTE "    topics: #", "*:5:*needs quotes: \"#\""},
        {ROUTE "    topics:\n      - #\n", "*:6:*needs quotes: \"#\""},
        {ROUTE "    topics: [#]\n    shards: 1\n", "*from line 5*starts a comment"},
        {ROUTE "    topics: [*.created]", "*:5:*starts an alias*"},
        {ROUTE "    topics: *", "*:5:*starts an alias*"},
        {ROUTE "    topics: order*", "*not a topic pattern*"},
        {ROUTE "    topics: a, b", "*has a comma*"},
        {ROUTE "    topics: [a,\u00a0b]", "*:5:16: a no-break space*"},
        {HTTP "      headers: {webhook_id: a}", "*set by outboxd*"},
        {ROUTE "    topics: []", "*list is empty"},
        {ROUTE "    shards: 4\n    concurrency: 3", "*:6:18: *too low*raise it to 4*"},
        {ROUTE "    shards: 1.5", "*whole number from 1 to 256"},
        {ROUTE "    expire_after: 15", "*not a duration*"},
        {ROUTE "    retry: {backoff: [forever]}", "*from 1ms to 30d"},
        {ROUTE "    start: 2030-01-01T00:00:00", "*with its zone*"},
        {ROUTE "    on_dead: hodl", "*did you mean \"hold\"?"},
        {ROUTE "    renamed_from: sms", "*:5:19: *still the name*"},
        {ROUTE "    <<: 1", "*only merge maps*"},
        {HTTP "      secret: hunter2", "*:6:15: *whsec_*"},
        {HTTP "      secret: whsec_hunter2!", "*base64*"},
        {HTTP "      headers: {Webhook-Id: hunter2}", "*:6:17: *set by outboxd*"},
        {HTTP "      headers: {Content-Length: 1}", "*set by outboxd or the transport*"},
        {HTTP "      headers: {a: 1, A: 2}", "*duplicate header*"},
        {HTTP "      headers: {a: \"hunter2\\r\\nb: c\"}", "*line break*"},
        {HTTP "      dead_on: [200]", "*300 to 599"},
        {HTTP "      key_file: k.pem", "*needs cert_file"},
        {HTTP "      success: {json: code, equals: 0}", "*JSON Pointer*"},
        {DATABASE "routes: {a: {http: {url: 'ftp://u:hunter2@h'}}}", "*not an HTTP URL*"},
        {DATABASE "routes: {a: {http: {url: 'http://h', ca_file: c}}}", "*does not use TLS*"},
        {"databases: {a: {url: 'sqlite:a'}, b: {url: 'sqlite:b'}}\nroutes: {r: {http: {url: 'http://h'}}}",
         "*routes.r: \"from\" is missing*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(CASES[i][0], CASES[i][1]);
}

static void test_absurd_input_is_refused(void)
{
    g_autofree char *large = g_strnfill(DOCUMENT_MAX_BYTES + 1, '#');
    assert_refused(large, "*larger than 1 MiB*");
    g_autofree char *deep = g_strnfill(DOCUMENT_MAX_BYTES, '[');
    assert_refused(deep, "o.yaml:1:33: nested more than 32*");
    g_autoptr(GString) doubling = g_string_new("x-0: &a0 [a]\n");
    for (int i = 1; i < 100; i++)
        g_string_append_printf(doubling, "x-%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(doubling->str, "*aliases written out");
}

static void test_urls_are_taken_literally(void)
{
    g_autoptr(Config) config = config_from_urls("sqlite:${a}.db", "http://127.0.0.1/x", NULL);
    g_assert_true(config->from_urls);
    g_assert_cmpstr(config_database(config, "default")->url, ==, "sqlite:${a}.db");
    assert_list(config_route(config, "default")->from, "default");
    g_autoptr(GError) error = NULL;
    g_assert_null(config_from_urls("sqlite:a", "localhost:80", &error));
    g_assert_true(g_str_has_prefix(error->message, "--to: not an HTTP URL"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/defaults", test_defaults);
    g_test_add_func("/config/every_setting", test_every_setting);
    g_test_add_func("/config/success_keeps_the_type_as_written", test_success_keeps_the_type_as_written);
    g_test_add_func("/config/environment_is_never_parsed_again", test_environment_is_never_parsed_again);
    g_test_add_func("/config/anchors_and_merges", test_anchors_and_merges);
    g_test_add_func("/config/mistakes_are_placed_and_explained", test_mistakes_are_placed_and_explained);
    g_test_add_func("/config/absurd_input_is_refused", test_absurd_input_is_refused);
    g_test_add_func("/config/urls_are_taken_literally", test_urls_are_taken_literally);
    return g_test_run();
}
