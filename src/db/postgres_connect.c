#include "db/postgres_connect.h"

#include <poll.h>
#include <string.h>

#include "core/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)

/* The settings that hold one item for each host. */
static const struct {
    const char *keyword, *variable;
} LISTS[] = {{"host", "PGHOST"}, {"hostaddr", "PGHOSTADDR"}, {"port", "PGPORT"}};

static const char *setting(const PostgresTarget *target, const char *keyword, const char *variable)
{
    const char *fallback = g_getenv(variable);
    for (const PQconninfoOption *option = target->options; option->keyword != NULL; option++) {
        if (option->val != NULL && g_str_equal(option->keyword, keyword))
            return option->val;
        /* A service file comes before the environment, and only libpq reads it. */
        if (option->val != NULL && g_str_equal(option->keyword, "service"))
            fallback = NULL;
    }
    return fallback == NULL ? "" : fallback;
}

static unsigned list_length(const PostgresTarget *target, size_t list)
{
    g_auto(GStrv) items = g_strsplit(setting(target, LISTS[list].keyword, LISTS[list].variable), ",", -1);
    return g_strv_length(items);
}

static unsigned host_count(const PostgresTarget *target)
{
    unsigned names = list_length(target, 0);
    unsigned addresses = list_length(target, 1);
    return MAX(1, MAX(names, addresses));
}

bool postgres_target_parse(PostgresTarget *target, const char *url, GError **error)
{
    if (!db_check_user_info(url, error))
        return false;
    char *problem = NULL;
    target->options = PQconninfoParse(url, &problem);
    if (target->options == NULL) {
        /* From its first quotation mark on, libpq's message repeats the URL. */
        g_autofree char *cause = problem == NULL ? g_strdup("") : g_strndup(problem, strcspn(problem, "\":\n"));
        PQfreemem(problem);
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "the PostgreSQL URL is not valid: %s\nhint: write postgresql://user:password@host:port/db"
                           "?option=value with libpq's options, and percent-encode special characters",
                           g_strchomp(cause));
    }
    const char *ports = setting(target, "port", "PGPORT");
    if (ports[strspn(ports, "0123456789,")] != '\0')
        return outbox_fail(
            error, OUTBOX_ERROR_USAGE,
            "the port in the PostgreSQL URL is not a number\n"
            "hint: write postgresql://user:password@host:port/db, and percent-encode special characters");
    return true;
}

void postgres_target_clear(PostgresTarget *target)
{
    g_clear_pointer(&target->options, PQconninfoFree);
}

static void ignore_notice(void *data G_GNUC_UNUSED, const PGresult *notice G_GNUC_UNUSED)
{
}

static PGconn *start_connection(const PostgresTarget *target, unsigned host)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_hash_table_insert(settings, "target_session_attrs", g_strdup("read-write"));
    g_hash_table_insert(settings, "fallback_application_name", g_strdup("outboxd"));
    for (const PQconninfoOption *option = target->options; option->keyword != NULL; option++) {
        if (option->val != NULL)
            g_hash_table_insert(settings, option->keyword, g_strdup(option->val));
    }
    for (size_t list = 0; list < G_N_ELEMENTS(LISTS); list++) {
        g_auto(GStrv) items = g_strsplit(setting(target, LISTS[list].keyword, LISTS[list].variable), ",", -1);
        if (g_strv_length(items) == host_count(target))
            g_hash_table_insert(settings, (char *)LISTS[list].keyword, g_strdup(items[host]));
    }
    /* Asked for UTF8, an SQL_ASCII database would refuse a whole result for one invalid byte in it. */
    g_hash_table_insert(settings, "client_encoding", g_strdup(target->sql_ascii ? "SQL_ASCII" : "UTF8"));

    unsigned count = 0;
    g_autofree const char **keywords = (const char **)g_hash_table_get_keys_as_array(settings, &count);
    g_autofree const char **values = g_new0(const char *, count + 1);
    for (unsigned i = 0; i < count; i++)
        values[i] = g_hash_table_lookup(settings, keywords[i]);
    return PQconnectStartParams(keywords, values, false);
}

/* libpq gives the SQLSTATE of a failed login only in its verbose message. */
static bool was_refused(const PGconn *connection)
{
    return PQconnectionNeedsPassword(connection) ||
           g_regex_match_simple(":  (28000|28P01|3D000|42501): ", PQerrorMessage(connection), G_REGEX_RAW, 0);
}

static PGconn *try_host(const PostgresTarget *target, const Db *db, unsigned host, GString *problems,
                        unsigned *refusals)
{
    g_autoptr(PGconn) connection = start_connection(target, host);
    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PostgresPollingStatusType status =
        PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING) {
        g_autoptr(GError) failure = NULL;
        if (db_wait(db, PQsocket(connection), status == PGRES_POLLING_READING ? POLLIN : POLLOUT, &failure) == 0) {
            g_string_append_printf(problems, "%s, port %s: %s. ", PQhost(connection), PQport(connection),
                                   failure->message);
            return NULL;
        }
        status = PQconnectPoll(connection);
    }
    if (status == PGRES_POLLING_OK && PQsetnonblocking(connection, true) == 0 && PQenterPipelineMode(connection))
        return g_steal_pointer(&connection);
    *refusals += was_refused(connection);
    /* Indented lines are libpq's own hints. */
    g_auto(GStrv) lines = g_strsplit(PQerrorMessage(connection), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0' && **line != '\t' && !g_str_has_prefix(*line, "LOCATION:"))
            g_string_append_printf(problems, "%s. ", *line);
    }
    return NULL;
}

static bool has_encoding(const PGconn *connection, const char *name)
{
    return g_strcmp0(PQparameterStatus(connection, "server_encoding"), name) == 0;
}

PGconn *postgres_target_connect(PostgresTarget *target, Db *db, GError **error)
{
    /* PQconnectPoll would wait for ever on a silent host, so each host is tried alone, with a share of the time. */
    int64_t deadline_us = db->deadline_us;
    int64_t limit_s = g_ascii_strtoll(setting(target, "connect_timeout", "PGCONNECT_TIMEOUT"), NULL, 10);
    int64_t limit_us = limit_s > 0 ? MIN(limit_s, G_MAXINT) * SECOND : NEVER;
    unsigned count = host_count(target);
    g_autoptr(GString) problems = g_string_new("cannot connect to PostgreSQL: ");
    unsigned refusals = 0;
    for (unsigned tried = 0; tried < count; tried++) {
        unsigned host = (db->host + tried) % count;
        int64_t now_us = g_get_monotonic_time();
        db->deadline_us = now_us + MIN(limit_us, (deadline_us - now_us) / (count - tried));
        PGconn *connection = try_host(target, db, host, problems, &refusals);
        if (connection != NULL && has_encoding(connection, "SQL_ASCII") != target->sql_ascii) {
            PQfinish(connection);
            target->sql_ascii = !target->sql_ascii;
            connection = try_host(target, db, host, problems, &refusals);
        }
        if (connection != NULL) {
            db->host = host;
            db->narrow_encoding = !target->sql_ascii && !has_encoding(connection, "UTF8");
            return connection;
        }
    }
    g_string_truncate(problems, problems->len - strlen(". "));
    if (refusals == count)
        db_fail(error, DB_ERROR_REFUSED, problems->str, DB_LOGIN_HINT);
    else
        db_fail(error, DB_ERROR_UNAVAILABLE, problems->str,
                "check that the server is running and writable, and the URL's host, port, user, password, database and "
                "sslmode");
    return NULL;
}
