#include "db/mysql_connect.h"

#include <errmsg.h>
#include <glib-unix.h>
#include <mysql/plugin_auth.h>
#include <mysqld_error.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "core/error.h"

#define URL_HINT "\nhint: write mysql://user:password@host:port/db, and percent-encode special characters"
#define TLS_GUARD_NAME "outboxd_tls_guard"

static const char *const OPTIONS[] = {"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", NULL};
static const char *const TLS_MODES[] = {"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"};

static const char *option(const MyTarget *target, const char *name)
{
    return g_hash_table_lookup(target->options, name);
}

static bool parse_tls_mode(MyTarget *target, GError **error)
{
    bool has_ca = option(target, "ssl-ca") != NULL;
    bool has_certificate = option(target, "ssl-cert") != NULL || option(target, "ssl-key") != NULL;
    const char *name = option(target, "ssl-mode");
    if (name == NULL)
        name = TLS_MODES[has_ca ? MY_TLS_VERIFY_IDENTITY : has_certificate ? MY_TLS_REQUIRED : MY_TLS_PREFERRED];
    size_t mode = 0;
    while (mode < G_N_ELEMENTS(TLS_MODES) && g_ascii_strcasecmp(name, TLS_MODES[mode]) != 0)
        mode++;
    target->tls_mode = (MyTlsMode)mode;

    const char *problem = NULL;
    if (mode == G_N_ELEMENTS(TLS_MODES))
        problem = "an unknown ssl-mode\nhint: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
    else if ((has_ca || has_certificate) && mode < MY_TLS_REQUIRED)
        problem = "TLS files, but an ssl-mode that allows plaintext\nhint: use ssl-mode=VERIFY_IDENTITY";
    else if (mode == MY_TLS_VERIFY_CA && !has_ca)
        problem = "ssl-mode=VERIFY_CA but no ssl-ca\nhint: add ssl-ca=FILE, or use ssl-mode=VERIFY_IDENTITY";
    else if (mode >= MY_TLS_REQUIRED && option(target, "socket") != NULL)
        problem = "both a socket and TLS\nhint: TLS needs a host and port";
    return problem == NULL || outbox_fail(error, OUTBOX_ERROR_USAGE, "the MySQL URL has %s", problem);
}

static bool parse_options(MyTarget *target, const char *query, GError **error)
{
    target->options = g_uri_parse_params(query == NULL ? "" : query, -1, "&", G_URI_PARAMS_NONE, NULL);
    bool known = target->options != NULL;
    g_autofree const char **names = known ? (const char **)g_hash_table_get_keys_as_array(target->options, NULL) : NULL;
    for (size_t i = 0; known && names[i] != NULL; i++)
        known = g_strv_contains(OPTIONS, names[i]) && *option(target, names[i]) != '\0';
    /* It is not named, since it may be the end of a password with a ? in it. */
    if (!known)
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "the MySQL URL has an unknown or empty option\n"
                           "hint: the options are ssl-mode, ssl-ca, ssl-cert, ssl-key and socket");
    return parse_tls_mode(target, error);
}

bool my_target_parse(MyTarget *target, const char *url, GError **error)
{
    if (!db_check_user_info(url, error))
        return false;
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
    if (uri == NULL || g_uri_get_fragment(uri) != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "the MySQL URL is not valid" URL_HINT);
    if (strlen(g_uri_get_path(uri)) <= strlen("/"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "the MySQL URL names no database" URL_HINT);
    target->user = g_strdup(g_uri_get_user(uri));
    target->password = g_strdup(g_uri_get_password(uri));
    target->host = g_strdup(*g_uri_get_host(uri) == '\0' ? "localhost" : g_uri_get_host(uri));
    target->port = MAX(g_uri_get_port(uri), 0);
    target->path = g_strdup(g_uri_get_path(uri));
    return parse_options(target, g_uri_get_query(uri), error);
}

void my_target_clear(MyTarget *target)
{
    g_free(target->user);
    g_free(target->password);
    g_free(target->host);
    g_free(target->path);
    g_clear_pointer(&target->options, g_hash_table_unref);
}

/*
 * When the server offers no TLS, Connector/C goes on in plaintext unless it verifies the host name, and
 * caching_sha2_password, still believing in TLS, sends the bare password. This plugin goes first and prevents both.
 * It sends an empty answer, upon which the server names the plugin that it really wants.
 */
static int guard_tls(MYSQL_PLUGIN_VIO *channel, MYSQL *connection)
{
    const MyTarget *target = NULL;
    mysql_get_optionv(connection, MARIADB_OPT_USERDATA, TLS_GUARD_NAME, &target);
    if ((connection->server_capabilities & CLIENT_SSL) == 0) {
        if (target->tls_mode >= MY_TLS_REQUIRED)
            return CR_ERROR; /* not CR_SSL_CONNECTION_ERROR, whose text would be given no argument for its %s */
        my_bool encrypt = false;
        mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &encrypt);
    }
    if (channel->write_packet(channel, NULL, 0) != 0)
        return CR_ERROR;
    /* The TLS handshake, which that write began with, leaves the socket blocking, where no deadline would hold. */
    return g_unix_set_fd_nonblocking((int)mysql_get_socket(connection), true, NULL) ? CR_OK : CR_ERROR;
}

static void *start_library(void *data G_GNUC_UNUSED)
{
    /* An authentication plugin, spelled out: <mysql/client_plugin.h> needs a header that is not installed. */
    static struct {
        struct st_mysql_client_plugin header;
        int (*authenticate)(MYSQL_PLUGIN_VIO *channel, MYSQL *connection);
    } guard = {{.type = 2, .interface_version = 0x0100, .name = TLS_GUARD_NAME}, guard_tls};
    MYSQL *handle = mysql_init(NULL);
    if (handle == NULL || mysql_client_register_plugin(handle, &guard.header) == NULL)
        g_error("cannot start MariaDB Connector/C");
    /* Left to load one on demand, two threads may both try, and the second login then fails. Any may be absent. */
    static const char *const LOGINS[] = {"caching_sha2_password", "sha256_password", "client_ed25519",    "parsec",
                                         "mysql_clear_password",  "dialog",          "auth_gssapi_client"};
    for (size_t i = 0; i < G_N_ELEMENTS(LOGINS); i++)
        mysql_client_find_plugin(handle, LOGINS[i], guard.header.type);
    mysql_close(handle);
    return NULL;
}

MYSQL *my_new(void)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_library, NULL);
    MYSQL *connection = mysql_init(NULL);
    size_t stack_bytes = 256 * KIB; /* name lookup and TLS run on it */
    if (connection == NULL || mysql_options(connection, MYSQL_OPT_NONBLOCK, &stack_bytes) != 0)
        g_error("out of memory");
    return connection;
}

int my_wait(const Db *db, MYSQL *connection, int status)
{
    int socket = (int)mysql_get_socket(connection);
    int wanted = ((status & MYSQL_WAIT_READ) != 0 ? POLLIN : 0) | ((status & MYSQL_WAIT_WRITE) != 0 ? POLLOUT : 0);
    int events = db_wait(db, socket, wanted, NULL);
    if (events == 0) {
        shutdown(socket, SHUT_RDWR);
        return MYSQL_WAIT_TIMEOUT;
    }
    return ((events & POLLIN) != 0 ? MYSQL_WAIT_READ : 0) | ((events & POLLOUT) != 0 ? MYSQL_WAIT_WRITE : 0);
}

static void set_tls_options(const MyTarget *target, MYSQL *connection)
{
    /* From 3.4 on, Connector/C checks the chain only together with the host name. */
    MyTlsMode verified_from = MARIADB_PACKAGE_VERSION_ID >= 30400 ? MY_TLS_VERIFY_CA : MY_TLS_VERIFY_IDENTITY;
    my_bool verify = (my_bool)(target->tls_mode >= verified_from);
    my_bool encrypt = (my_bool)(target->tls_mode != MY_TLS_DISABLED && option(target, "socket") == NULL);
    mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
    mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &encrypt);
    mysql_options(connection, MYSQL_OPT_SSL_CA, option(target, "ssl-ca"));
    mysql_options(connection, MYSQL_OPT_SSL_CERT, option(target, "ssl-cert"));
    mysql_options(connection, MYSQL_OPT_SSL_KEY, option(target, "ssl-key"));
    if (encrypt) {
        mysql_optionsv(connection, MARIADB_OPT_USERDATA, TLS_GUARD_NAME, target);
        mysql_options(connection, MYSQL_DEFAULT_AUTH, TLS_GUARD_NAME);
    }
}

static bool is_refusal(unsigned code)
{
    return code == ER_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_NO_PASSWORD_ERROR ||
           code == ER_DBACCESS_DENIED_ERROR || code == ER_BAD_DB_ERROR || code == ER_HOST_NOT_PRIVILEGED;
}

bool my_target_connect(const MyTarget *target, const Db *db, MYSQL *connection, GError **error)
{
    const char *socket = option(target, "socket");
    unsigned protocol = socket == NULL ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
    unsigned local_infile = false;
    unsigned handshake_s = (unsigned)((db->timeout_us + SECOND - 1) / SECOND); /* the TLS handshake blocks */
    mysql_options(connection, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &local_infile);
    mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &handshake_s);
    mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    set_tls_options(target, connection);

    MYSQL *connected = NULL;
    MY_AWAIT(db, connection, &connected, mysql_real_connect, connection, socket == NULL ? target->host : "localhost",
             target->user, target->password, target->path + 1, (unsigned)target->port, socket, CLIENT_FOUND_ROWS);
    bool needs_tls = target->tls_mode >= MY_TLS_REQUIRED;
    if (connected != NULL && (!needs_tls || mysql_get_ssl_cipher(connection) != NULL))
        return true;

    g_autoptr(GError) late = NULL;
    const char *cause = mysql_error(connection);
    if (!db_may_continue(db, &late))
        cause = late->message;
    else if (needs_tls && connection->server_capabilities != 0 && (connection->server_capabilities & CLIENT_SSL) == 0)
        cause = "TLS is required, but the server does not offer it";
    g_autofree char *message =
        g_strdup_printf("cannot connect to MySQL at %s: %s", socket == NULL ? target->host : socket, cause);
    if (is_refusal(mysql_errno(connection)))
        return db_fail(error, DB_ERROR_REFUSED, message, DB_LOGIN_HINT);
    return db_fail(error, DB_ERROR_UNAVAILABLE, message,
                   "check that the server is running, and the URL's host, port, user, password, database and ssl-mode");
}
