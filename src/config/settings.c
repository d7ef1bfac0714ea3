/* The top of the config. Each setting is declared once: its type, default, bounds and line in the reference. */
#include <string.h>

#include "config/brokers.h"
#include "config/settings.h"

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

bool check_certificates(Reader *reader, const Node *map, const char *tls_scheme, bool uses_tls)
{
    if (node_member(map, "key_file") != NULL && node_member(map, "cert_file") == NULL)
        return reader_fail(reader, place_of(map, "key_file"), "key_file needs cert_file");
    if (!uses_tls && (node_member(map, "ca_file") != NULL || node_member(map, "cert_file") != NULL))
        return reader_fail(reader, place_of(map, "url"),
                           "certificates are set, but the URL does not use TLS\nhint: start it with %s://", tls_scheme);
    return true;
}

bool finish_endpoint(Reader *reader, const Node *node, void *target)
{
    const HttpEndpoint *endpoint = target;
    return check_certificates(reader, node, "https",
                              g_ascii_strncasecmp(endpoint->url, "https:", strlen("https:")) == 0);
}

bool default_database(Reader *reader, const Node *map, const char *key, const char *which, char **name)
{
    const GPtrArray *databases = reader->config->databases;
    if (*name == NULL && databases->len > 1)
        return reader_fail(reader, map, "\"%s\" is missing\nhint: with several databases, name %s", key, which);
    if (*name == NULL)
        *name = ((const DatabaseConfig *)databases->pdata[0])->name;
    return true;
}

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
    {"routes", read_named, offsetof(Config, routes), "{}", .max = 1000, .section = &ROUTE_SECTION,
     .doc = "Which messages go where."},
    {"half", read_section, offsetof(Config, half), .section = &HALF_SECTION,
     .doc = "Turns on [half messages](half-messages.md)."},
    {"transactions", read_section, offsetof(Config, transactions), .section = &TRANSACTIONS_SECTION,
     .doc = "Turns on [two-phase transactions](transactions.md)."},
    {"feeds", read_named, offsetof(Config, feeds), "{}", .max = 100, .section = &FEED_SECTION,
     .doc = "[Feeds](feeds.md), which consume from a broker into a database's outbox."},
    {"alerts", read_named, offsetof(Config, channels), "{}", .max = 32, .section = &CHANNEL_SECTION,
     .doc = "Channels that get every [alert](alerts.md), each of one kind. Alerts are logged in any case."},
    {"alert_after", read_group, offsetof(Config, alert_after), "{}", .section = &ALERT_AFTER_SECTION,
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
