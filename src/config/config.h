/* The checked configuration. It never changes once loaded, so any thread may read it. Lists of text end with NULL. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "config/settings_api.h"
#include "config/settings_doctor.h"
#include "core/half.h"
#include "core/retry.h"

typedef struct {
    char *name;
    char *url; /* may hold a password */
} DatabaseConfig;

typedef enum {
    HTTP_VERSION_AUTO, /* HTTP/2 where TLS negotiates it, else HTTP/1.1 */
    HTTP_VERSION_1_1,
    HTTP_VERSION_2, /* also without TLS */
} HttpVersion;

/* How to reach an HTTP service. */
typedef struct {
    char *url; /* may hold a credential */
    int64_t timeout_us;
    HttpVersion version;
    char **headers; /* name, value, ...; names in lower case. Never NULL. */
    char *ca_file;  /* each may be NULL */
    char *cert_file;
    char *key_file;
} HttpEndpoint;

typedef struct {
    HttpEndpoint endpoint;
    GPtrArray *secrets;    /* GBytes: decoded signing keys, one signature each. Never NULL. */
    int64_t batch;         /* messages per request */
    GArray *dead_on;       /* int64_t: statuses that are not retried. Never NULL. */
    char *success_pointer; /* a JSON Pointer into the answer, or NULL */
    char *success_equals;  /* the value that it must have, as JSON text */
} HttpSinkConfig;

#define STATEMENT_ANY_ROWS (-1)

typedef struct {
    char *run;
    int64_t expect_rows; /* or STATEMENT_ANY_ROWS */
} StatementConfig;

typedef struct {
    char *database;        /* its name */
    GPtrArray *statements; /* StatementConfig; at least one */
    char *consumer;        /* or NULL */
    int64_t batch;
    int64_t timeout_us;
} SqlSinkConfig;

typedef enum {
    ON_DEAD_HOLD,
    ON_DEAD_CONTINUE,
} OnDead;

#define ROUTE_START_HEAD NEVER
#define ROUTE_START_EARLIEST 0

/* What the messages of one delivery must have in common. */
typedef enum {
    BATCH_OF_ANY,
    BATCH_OF_ONE_KEY,
    BATCH_OF_ONE_KEY_AND_TOPIC,
} BatchKind;

typedef struct {
    char *name;           /* 1 to 64 of letters, digits, '_', '-' and '.', as are the names of databases and channels */
    char *renamed_from;   /* or NULL */
    char **from;          /* names of databases; at least one */
    char **topics;        /* patterns; at least one */
    HttpSinkConfig *http; /* exactly one of the sinks is set */
    SqlSinkConfig *sql;
    struct KafkaSinkConfig *kafka;
    struct RabbitSinkConfig *rabbitmq;
    struct RocketSinkConfig *rocketmq;
    int64_t batch; /* the most messages in one delivery; for brokers, see sink/lane.h */
    BatchKind batch_kind;
    RetryPolicy retry;
    int64_t concurrency; /* at least shards times databases */
    int64_t rate_limit;  /* messages a second; 0: none */
    int64_t shards;
    OnDead on_dead;
    bool throttle;
    int64_t start_us;        /* a time, or ROUTE_START_* */
    int64_t expire_after_us; /* or NEVER */
} RouteConfig;

/* A service that is asked questions; see txn/callee.h. */
typedef struct {
    HttpEndpoint endpoint;
    GPtrArray *secrets; /* GBytes: Standard Webhooks keys. Never NULL. */
} CalleeConfig;

typedef struct {
    char *name;
    CalleeConfig *http; /* exactly one of the two is set */
    char **databases;   /* their names */
} HalfCheckConfig;

typedef struct {
    char *database; /* its name */
    HalfPolicy policy;
    GPtrArray *checks; /* HalfCheckConfig; at least one */
} HalfConfig;

typedef struct {
    char *name;
    char *into;                    /* the name of a database */
    struct KafkaFeedConfig *kafka; /* exactly one of the sources is set */
    struct RabbitFeedConfig *rabbitmq;
} FeedConfig;

/* Each a duration, or NEVER. */
typedef struct {
    int64_t log_us;
    int64_t archive_us;
    int64_t dead_us;
    int64_t inbox_us;
    int64_t transactions_us;
    int64_t half_us;
    int64_t decision_us;
} RetentionConfig;

typedef enum {
    CHANNEL_WEBHOOK,
    CHANNEL_ALERTMANAGER,
    CHANNEL_SLACK,
    CHANNEL_DINGTALK,
    CHANNEL_WECOM,
    CHANNEL_FEISHU,
    CHANNEL_KINDS,
} ChannelKind;

/* What a kind has no setting for stays zero. */
typedef struct {
    HttpEndpoint endpoint;
    GPtrArray *secrets; /* GBytes: Standard Webhooks keys */
    char *robot_secret;
    char *prefix;
    int64_t resend_us;
} ChannelSettings;

typedef struct {
    char *name;
    ChannelKind kind;
    ChannelSettings *settings[CHANNEL_KINDS]; /* NULL but for its kind */
} ChannelConfig;

/* How long each may last without an alert: a duration, or NEVER. */
typedef struct {
    int64_t backlog_us;
    int64_t stalled_sequencer_us;
    int64_t unserved_route_us;
    int64_t transaction_in_doubt_us;
    int64_t unreachable_database_us;
    int64_t stuck_feed_us;
} AlertThresholds;

typedef enum {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
} LogFormat;

typedef struct {
    GPtrArray *databases;                    /* DatabaseConfig; at least one */
    GPtrArray *routes;                       /* RouteConfig */
    GPtrArray *feeds;                        /* FeedConfig */
    GPtrArray *channels;                     /* ChannelConfig */
    HalfConfig *half;                        /* or NULL */
    ApiConfig *api;                          /* or NULL */
    struct TransactionsConfig *transactions; /* or NULL */
    AlertThresholds alert_after;
    RetentionConfig retention;
    GPtrArray *reconciles; /* ReconcileConfig */
    DoctorLimits doctor;
    LogFormat log_format;
    bool from_urls; /* made by config_from_urls */
} Config;

/* Errors are OUTBOX_ERROR_USAGE, with file, line, column and a hint, and never show a secret. */
Config *config_load(const char *path, GError **error);
Config *config_parse(const char *file_name, const char *text, size_t length, GError **error);

/* One database and, unless to_url is NULL, one route for all topics; both are named "default". */
Config *config_from_urls(const char *database_url, const char *to_url, GError **error);

/* Any thread. */
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* NULL if there is none of that name. */
const DatabaseConfig *config_database(const Config *config, const char *name);
const RouteConfig *config_route(const Config *config, const char *name);

/* Free with g_strfreev. */
char **config_database_names(const Config *config);
