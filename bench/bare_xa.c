/*
 * XA branches with no coordinator, in two round trips each: what MariaDB's own prepare and commit allow.
 *
 * Usage: bare_xa PORT USER PASSWORD CLIENTS ACCOUNTS MILLISECONDS DATABASE...
 * Each database has that many clients. Prints the number of branches and the seconds that they took.
 */
#include <glib.h>
#include <mysql.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_DATABASE 7

typedef struct {
    MYSQL *db;
    size_t number;
    int accounts;
    int64_t end_us;
    GThread *thread;
    int64_t branches;
} Client;

static void run(MYSQL *db, const char *statements)
{
    int status = mysql_query(db, statements);
    while (status == 0)
        status = mysql_next_result(db);
    if (status > 0)
        g_error("%s", mysql_error(db));
}

static void *work(void *data)
{
    Client *client = data;
    g_autoptr(GRand) random = g_rand_new();
    g_autofree char *xid = g_strdup_printf("'bare-%zu'", client->number);
    g_autofree char *commit = g_strconcat("XA COMMIT ", xid, NULL);
    for (; g_get_monotonic_time() < client->end_us; client->branches++) {
        g_autofree char *prepare =
            g_strdup_printf("XA START %s;UPDATE account SET amount = amount + 1 WHERE id = %d;XA END %s;XA PREPARE %s",
                            xid, g_rand_int_range(random, 0, client->accounts), xid, xid);
        run(client->db, prepare);
        run(client->db, commit);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc <= FIRST_DATABASE)
        g_error("usage: bare_xa PORT USER PASSWORD CLIENTS ACCOUNTS MILLISECONDS DATABASE...");
    unsigned port = (unsigned)strtoul(argv[1], NULL, 10);
    size_t each = strtoul(argv[4], NULL, 10);
    size_t count = each * (size_t)(argc - FIRST_DATABASE);
    g_autofree Client *clients = g_new(Client, count);
    for (size_t i = 0; i < count; i++) {
        clients[i] = (Client){mysql_init(NULL), i, (int)strtol(argv[5], NULL, 10)};
        if (mysql_real_connect(clients[i].db, "127.0.0.1", argv[2], argv[3], argv[FIRST_DATABASE + i / each], port,
                               NULL, CLIENT_MULTI_STATEMENTS) == NULL)
            g_error("%s", mysql_error(clients[i].db));
    }

    int64_t start_us = g_get_monotonic_time();
    for (size_t i = 0; i < count; i++) {
        clients[i].end_us = start_us + strtol(argv[6], NULL, 10) * 1000;
        clients[i].thread = g_thread_new("client", work, &clients[i]);
    }
    int64_t branches = 0;
    for (size_t i = 0; i < count; i++) {
        g_thread_join(clients[i].thread);
        branches += clients[i].branches;
    }
    printf("%" G_GINT64_FORMAT " %f\n", branches, (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
    return 0;
}
