/* Every setting, once: its type, default, bounds and line in docs/configuration.md. */
#include <string.h>

#include "config/brokers.h"
#include "config/settings.h"

#define DEFAULT_CONCURRENCY 64
#define DEFAULT_SQL_CONCURRENCY 4
#define DEFAULT_BROKER_CONCURRENCY 5000
#define DEFAULT_RABBITMQ_CONCURRENCY 1000 /* more would only wait, in front of a queue that takes one at a time */
#define MAX_CONCURRENCY 10000
#define PREFIX_MAX_BYTES 100

const Node *place_of(const Node *map, const char *key)
{
    const Node *node = node_member(map, key);
    return node != NULL ? node : map;
}

static const Setting DATABASE_SETTINGS[] = {
    {"url", read_database_url, offsetof(DatabaseConfig, url), .required = true,
     .doc = "`postgresql://user:password@host/database`, `mysql://user:password@host/database` or `sqlite:PATH`."},
    {0},
};
static const Section DATABASE = {DATABASE_SETTINGS, sizeof(DatabaseConfig)};

const char *const HTTP_VERSIONS[] = {"auto", "1.1", "2", NULL};

bool check_endpoint(Reader *reader, const Node *node, const HttpEndpoint *endpoint)
{
    if (endpoint->key_file != NULL && endpoint->cert_file == NULL)
        return reader_fail(reader, place_of(node, "key_file"), "key_file needs cert_file");
    bool tls = g_ascii_strncasecmp(endpoint->url, "https:", strlen("https:")) == 0;
    if (!tls && (endpoint->ca_file != NULL || endpoint->cert_file != NULL))
        return reader_fail(reader, place_of(node, "url"),
                           "certificates are set, but the URL does not use TLS\nhint: start it with https://");
    return true;
}

static const Setting SUCCESS_SETTINGS[] = {
    {"json", read_json_pointer, offsetof(HttpSinkConfig, success_pointer), .required = true,
     .doc = "A JSON Pointer into the answer, such as `/code`."},
    {"equals", read_json_scalar, offsetof(HttpSinkConfig, success_equals), .required = true,
     .doc = "The value that it must have. `0` is a number and `\"0\"` a string."},
    {0},
};
static const Section SUCCESS = {SUCCESS_SETTINGS};

static bool finish_http_sink(Reader *reader, const Node *node, void *sink)
{
    return check_endpoint(reader, node, &((HttpSinkConfig *)sink)->endpoint);
}

static const Setting HTTP_SINK_SETTINGS[] = {
    ENDPOINT_SETTINGS(HttpSinkConfig),
    {"secret", read_secrets, offsetof(HttpSinkConfig, secrets), "[]",
     .doc = "A Standard Webhooks signing key, `whsec_` and then base64. List several while you rotate them."},
    {"batch", read_integer, offsetof(HttpSinkConfig, batch), "1", .min = 1, .max = 10000,
     .doc = "The most messages in one request. Above 1, the body is a CloudEvents batch."},
    {"dead_on", read_integers, offsetof(HttpSinkConfig, dead_on), "[]", .min = 300, .max = 599,
     .doc = "Statuses that make a dead letter at once, with no retry."},
    {"success", read_group, 0, .section = &SUCCESS, .doc = "For a service that reports failure inside a 2xx answer."},
    {0},
};
static const Section HTTP_SINK = {HTTP_SINK_SETTINGS, sizeof(HttpSinkConfig), finish_http_sink};

static bool finish_statement(G_GNUC_UNUSED Reader *reader, const Node *node, void *statement)
{
    if (node_member(node, "expect_rows") == NULL)
        ((StatementConfig *)statement)->expect_rows = STATEMENT_ANY_ROWS;
    return true;
}

static const Setting STATEMENT_SETTINGS[] = {
    {"run", read_lines, offsetof(StatementConfig, run), .required = true,
     .doc = "One SQL statement, in which `:name` binds a field of the JSON payload."},
    {"expect_rows", read_integer, offsetof(StatementConfig, expect_rows), .max = 1000000000,
     .doc = "The number of rows that it must match, or the message fails. By default any."},
    {0},
};
const Section STATEMENT_SECTION = {STATEMENT_SETTINGS, sizeof(StatementConfig), finish_statement};

static const Setting SQL_SINK_SETTINGS[] = {
    {"database", read_database_name, offsetof(SqlSinkConfig, database), .required = true,
     .doc = "The one of `databases` that the statements run in."},
    {"statements", read_sections, offsetof(SqlSinkConfig, statements), .required = true, .min = 1, .max = 100,
     .section = &STATEMENT_SECTION,
     .doc = "What to run for each message, as in `statements: [{run: \"UPDATE ...\"}]`."},
    {"consumer", read_name, offsetof(SqlSinkConfig, consumer),
     .doc = "The route's name in the inbox. By default the first name that the route had."},
    {"batch", read_integer, offsetof(SqlSinkConfig, batch), "256", .min = 1, .max = 1000,
     .doc = "The most messages in one transaction."},
    {"timeout", read_duration, offsetof(SqlSinkConfig, timeout_us), "15s", .min = 100 * MILLISECOND, .max = HOUR,
     .doc = "How long connecting, or a transaction's statements, may take."},
    {0},
};
static const Section SQL_SINK = {SQL_SINK_SETTINGS, sizeof(SqlSinkConfig)};

static const Setting RETRY_SETTINGS[] = {
    {"backoff", read_backoff, 0, "[1m, 3m, 10m, 30m]", .min = MILLISECOND, .max = RETRY_MAX_DELAY_US,
     .doc = "The wait before each retry, give or take 10%. The last one repeats."},
    {"max_retries", read_integer, offsetof(RetryPolicy, max_retries), "8", .max = 1000000,
     .doc = "Retries before a message is dead."},
    {0},
};
static const Section RETRY = {RETRY_SETTINGS};

static const Section ROUTE;

static int64_t default_concurrency(const RouteConfig *route)
{
    if (route->http != NULL)
        return DEFAULT_CONCURRENCY;
    if (route->rabbitmq != NULL)
        return DEFAULT_RABBITMQ_CONCURRENCY;
    return route->sql != NULL ? DEFAULT_SQL_CONCURRENCY : DEFAULT_BROKER_CONCURRENCY;
}

static bool finish_route(Reader *reader, const Node *node, void *target)
{
    RouteConfig *route = target;
    if (!reader_check_one_kind(reader, &ROUTE, node, "a route",
                               "write http: {url: \"https://host/path\"}, and a route for each destination"))
        return false;
    route->batch = route->http != NULL ? route->http->batch : route->sql != NULL ? route->sql->batch : 1;
    if (route->from == NULL && reader->config->databases->len > 1)
        return reader_fail(reader, node, "\"from\" is missing\nhint: with several databases, name the route's own");
    if (route->from == NULL)
        route->from = reader_own(reader, config_database_names(reader->config), (GDestroyNotify)g_strfreev);

    int64_t least = route->shards * g_strv_length(route->from);
    if (route->concurrency == 0)
        route->concurrency = MAX(default_concurrency(route), least);
    if (route->concurrency < least)
        return reader_fail(reader, place_of(node, "concurrency"),
                           "concurrency is too low: each shard of each database needs a request of its own\n"
                           "hint: raise it to %" G_GINT64_FORMAT ", or use fewer shards",
                           least);
    return true;
}

static const char *const ON_DEAD_CHOICES[] = {"hold", "continue", NULL};

static const Setting ROUTE_SETTINGS[] = {
    {"from", read_database_names, offsetof(RouteConfig, from),
     .doc = "The database, or a list of them. It may be left out when there is only one."},
    {"topics", read_topics, offsetof(RouteConfig, topics), "[\"#\"]",
     .doc = "Patterns of the topics to deliver: `*` stands for one word and `#` for any number."},
    {"http", read_section, offsetof(RouteConfig, http), .section = &HTTP_SINK, .is_kind = true,
     .doc = "The service to deliver to, as in `http: {url: \"https://host/path\"}`."},
    {"sql", read_section, offsetof(RouteConfig, sql), .section = &SQL_SINK, .is_kind = true,
     .doc = "In place of `http`: statements that take effect once in a database. See [the SQL sink](sql-sink.md)."},
    {"kafka", read_section, offsetof(RouteConfig, kafka), .section = &KAFKA_SINK_SECTION, .is_kind = true,
     .lacks = LACKS_KAFKA, .doc = "In place of `http`: a [Kafka](kafka.md) cluster."},
    {"rabbitmq", read_section, offsetof(RouteConfig, rabbitmq), .section = &RABBITMQ_SINK_SECTION, .is_kind = true,
     .lacks = LACKS_RABBITMQ, .doc = "In place of `http`: a [RabbitMQ](rabbitmq.md) exchange."},
    {"rocketmq", read_section, offsetof(RouteConfig, rocketmq), .section = &ROCKETMQ_SINK_SECTION, .is_kind = true,
     .doc = "In place of `http`: a [RocketMQ](rocketmq.md) cluster."},
    {"retry", read_group, offsetof(RouteConfig, retry), "{}", .section = &RETRY, .doc = "What follows a failure."},
    {"concurrency", read_integer, offsetof(RouteConfig, concurrency), .min = 1, .max = MAX_CONCURRENCY,
     .doc =
         "Requests in flight over all instances; at least shards times databases. By default that or 64 (4 for "
         "`sql`, 1,000 for `rabbitmq`, 5,000 for other brokers; for brokers it counts messages), whichever is more."},
    {"rate_limit", read_integer, offsetof(RouteConfig, rate_limit), .min = 1, .max = 10000000,
     .doc = "Messages a second over all instances. By default there is no limit."},
    {"shards", read_integer, offsetof(RouteConfig, shards), "1", .min = 1, .max = 256,
     .doc = "Parts, split by key, that different instances can deliver."},
    {"on_dead", read_choice, offsetof(RouteConfig, on_dead), "hold", .choices = ON_DEAD_CHOICES,
     .doc = "Whether later messages of a key wait behind its dead letter."},
    {"throttle", read_boolean, offsetof(RouteConfig, throttle), "true",
     .doc = "Slow down after 20 failures in a row, until an attempt succeeds."},
    {"start", read_start, offsetof(RouteConfig, start_us), "head",
     .doc = "Where a new route begins in the log: `head`, `earliest` or a time."},
    {"renamed_from", read_name, offsetof(RouteConfig, renamed_from),
     .doc = "The route's former name, whose position and messages it takes over."},
    {"expire_after", read_duration, offsetof(RouteConfig, expire_after_us), "never", .min = MILLISECOND, .max = NEVER,
     .doc = "The age at which an undelivered message becomes a dead letter."},
    {0},
};
static const Section ROUTE = {ROUTE_SETTINGS, sizeof(RouteConfig), finish_route};

static bool finish_channel_settings(Reader *reader, const Node *node, void *target)
{
    const ChannelSettings *settings = target;
    if (settings->prefix != NULL && strlen(settings->prefix) > PREFIX_MAX_BYTES)
        return reader_fail(reader, place_of(node, "prefix"), "the prefix is longer than %d bytes", PREFIX_MAX_BYTES);
    return check_endpoint(reader, node, &settings->endpoint);
}

// clang-format off
#define PREFIX_SETTING \
    {"prefix", read_text, offsetof(ChannelSettings, prefix), \
     .doc = "The first line of every message, such as a keyword that the robot demands. At most 100 bytes."}
// clang-format on

static const Setting WEBHOOK_SETTINGS[] = {
    ENDPOINT_SETTINGS(ChannelSettings),
    {"secret", read_secrets, offsetof(ChannelSettings, secrets), "[]",
     .doc = "A Standard Webhooks signing key, or a list of them, as for a route."},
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
static const Section CHANNEL = {CHANNEL_SETTINGS, sizeof(ChannelConfig), finish_channel};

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
    {0},
};
static const Section ALERT_AFTER = {ALERT_AFTER_SETTINGS};

static const Setting RETENTION_SETTINGS[] = {
    {"log", read_duration, offsetof(RetentionConfig, log_us), "24h", .max = NEVER,
     .doc = "Until a message that every route has passed moves to the archive."},
    {"archive", read_duration, offsetof(RetentionConfig, archive_us), "forever", .max = NEVER,
     .doc = "Until an archived message is deleted."},
    {"dead", read_duration, offsetof(RetentionConfig, dead_us), "forever", .max = NEVER,
     .doc = "Until a dead letter is deleted."},
    {"inbox", read_duration, offsetof(RetentionConfig, inbox_us), "forever", .min = SECOND, .max = NEVER,
     .doc = "Until a row of `outbox_inbox` is deleted, after which a repeat of its message would take effect again."},
    {"transactions", read_duration, offsetof(RetentionConfig, transactions_us), "forever", .min = SECOND, .max = NEVER,
     .doc = "Until a finished [transaction](transactions.md) is deleted, after which a repeat would run it again."},
    {"half", read_duration, offsetof(RetentionConfig, half_us), "forever", .min = SECOND, .max = NEVER,
     .doc = "From a [half message](half-messages.md)'s decision until its row is deleted, and its id is unknown."},
    {"decision", read_duration, offsetof(RetentionConfig, decision_us), "forever", .min = SECOND, .max = NEVER,
     .doc = "Until a row of `outbox_decision` is deleted, after which it no longer shuts out a late transaction."},
    {0},
};
static const Section RETENTION = {RETENTION_SETTINGS};

/* Two routes cannot own one position. */
static bool check_former_names(Reader *reader, const Node *node, void *target)
{
    const GPtrArray *routes = ((Config *)target)->routes;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < routes->len; i++)
        g_hash_table_add(taken, ((RouteConfig *)routes->pdata[i])->name);
    for (size_t i = 0; i < routes->len; i++) {
        const RouteConfig *route = routes->pdata[i];
        if (route->renamed_from != NULL && !g_hash_table_add(taken, route->renamed_from))
            return reader_fail(reader, place_of(place_of(place_of(node, "routes"), route->name), "renamed_from"),
                               "routes.%s.renamed_from: \"%s\" is still the name, or the former name, of a route here",
                               route->name, route->renamed_from);
    }
    return true;
}

static const char *const LOG_FORMATS[] = {"text", "json", NULL};

static const Setting CONFIG_SETTINGS[] = {
    {"databases", read_named, offsetof(Config, databases), .required = true, .min = 1, .max = 256, .section = &DATABASE,
     .doc = "The databases that hold an outbox, as in `databases: {shop: {url: \"sqlite:shop.db\"}}`."},
    {"routes", read_named, offsetof(Config, routes), "{}", .max = 1000, .section = &ROUTE,
     .doc = "Which messages go where."},
    {"half", read_section, offsetof(Config, half), .section = &HALF_SECTION,
     .doc = "Turns on [half messages](half-messages.md)."},
    {"transactions", read_section, offsetof(Config, transactions), .section = &TRANSACTIONS_SECTION,
     .doc = "Turns on [two-phase transactions](transactions.md)."},
    {"feeds", read_named, offsetof(Config, feeds), "{}", .max = 100, .section = &FEED_SECTION,
     .doc = "[Feeds](feeds.md), which consume from a broker into a database's outbox."},
    {"alerts", read_named, offsetof(Config, channels), "{}", .max = 32, .section = &CHANNEL,
     .doc = "Channels that get every [alert](alerts.md), each of one kind. Alerts are logged in any case."},
    {"alert_after", read_group, offsetof(Config, alert_after), "{}", .section = &ALERT_AFTER,
     .doc = "When a delay becomes an alert. `never` turns that alert off."},
    {"retention", read_group, offsetof(Config, retention), "{}", .section = &RETENTION,
     .doc = "How long messages are kept."},
    {"reconcile", read_named, offsetof(Config, reconciles), "{}", .max = 256, .section = &RECONCILE_SECTION,
     .doc = "Queries for business rows that [should have a message](reconciling.md)."},
    {"doctor", read_group, offsetof(Config, doctor), "{}", .section = &DOCTOR_SECTION,
     .doc = "When a delay fails a check of the [release checklist](checklist.md)."},
    {"log_format", read_choice, offsetof(Config, log_format), "text", .choices = LOG_FORMATS,
     .doc = "Of the [lines](monitoring.md#logs) that `outboxd run` writes to standard error."},
    {"api", read_section, offsetof(Config, api), .section = &API_SECTION, .doc = "Turns on the [HTTP API](api.md)."},
    {0},
};
const Section CONFIG_SECTION = {CONFIG_SETTINGS, .finish = check_former_names, .has_extensions = true};
