/* The settings of routes, and of their HTTP and SQL sinks. */
#include "config/brokers.h"
#include "config/rocketmq.h"
#include "config/settings.h"

#define DEFAULT_CONCURRENCY 64
#define DEFAULT_SQL_CONCURRENCY 4
#define DEFAULT_BROKER_CONCURRENCY 5000
#define DEFAULT_RABBITMQ_CONCURRENCY 1000 /* more would only wait, in front of a queue that takes one at a time */
#define ROCKETMQ_RUN_MESSAGES 256
#define MAX_CONCURRENCY 10000

static const Setting SUCCESS_SETTINGS[] = {
    {"json", read_json_pointer, offsetof(HttpSinkConfig, success_pointer), .required = true,
     .doc = "A JSON Pointer into the answer, such as `/code`."},
    {"equals", read_json_scalar, offsetof(HttpSinkConfig, success_equals), .required = true,
     .doc = "The value that it must have. `0` is a number and `\"0\"` a string."},
    {0},
};
static const Section SUCCESS = {SUCCESS_SETTINGS};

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
static const Section HTTP_SINK = {HTTP_SINK_SETTINGS, sizeof(HttpSinkConfig), finish_endpoint};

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
    if (!reader_check_one_kind(reader, &ROUTE_SECTION, node, "a route",
                               "write http: {url: \"https://host/path\"}, and a route for each destination"))
        return false;
    route->batch = route->http != NULL ? route->http->batch : route->sql != NULL ? route->sql->batch : 1;
    if (route->rocketmq != NULL) {
        route->batch = ROCKETMQ_RUN_MESSAGES;
        route->batch_kind = route->rocketmq->topic != NULL ? BATCH_OF_ONE_KEY : BATCH_OF_ONE_KEY_AND_TOPIC;
    }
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
     .doc = "Requests in flight over all instances; at least shards times databases. By default that or 64 (4 for "
            "`sql`, 1,000 for `rabbitmq`, 5,000 for other brokers; for brokers it counts keys, and messages without "
            "one), whichever is more."},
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
const Section ROUTE_SECTION = {ROUTE_SETTINGS, sizeof(RouteConfig), finish_route};
