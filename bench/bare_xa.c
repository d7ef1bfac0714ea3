/*
 * XA branches with no coordinator, in two round trips each: what MariaDB's own prepare and commit allow.
 *
 * Usage: bare_xa PORT USER PASSWORD CLIENTS ACCOUNTS MILLISECONDS DATABASE...
 * Each database has that many clients. Prints the number of branches and the seconds that they took.
 */
#include <mysql.h>

#include "clients.h"

#define FIRST_DATABASE 7

typedef struct {
    MYSQL *db;
    size_t number;
    int accounts;
} Client;

static void run(MYSQL *db, const char *statements)
{
    int status = mysql_query(db, statements);
    while (status == 0)
        status = mysql_next_result(db);
    if (status > 0)
        g_error("%s", mysql_error(db));
}

static void branch(void *data, GRand *random)
{
    const Client *client = data;
    g_autofree char *xid = g_strdup_printf("'bare-%zu'", client->number);
    g_autofree char *prepare =
        g_strdup_printf("XA START %s;UPDATE account SET amount = amount + 1 WHERE id = %d;XA END %s;XA PREPARE %s", xid,
                        g_rand_int_range(random, 0, client->accounts), xid, xid);
    g_autofree char *commit = g_strconcat("XA COMMIT ", xid, NULL);
    run(client->db, prepare);
    run(client->db, commit);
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
    tally_print(clients_run(clients, count, sizeof *clients, branch, argv[6]));
    return 0;
}
