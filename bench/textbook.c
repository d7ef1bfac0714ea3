/*
 * The textbook consumer: for each message one transaction, with its inbox row and then its update.
 * Statements are prepared once, and messages come from memory, so it pays nothing for receiving them.
 *
 * Usage: textbook postgres|mysql PORT USER PASSWORD DATABASE CLIENTS ACCOUNTS MILLISECONDS
 * Prints the number of transfers and the seconds that they took.
 */
#include <libpq-fe.h>
#include <mysql.h>
#include <stdbool.h>
#include <string.h>

#include "clients.h"
#include "sql/client_statements.h"

#define HOST "127.0.0.1"
#define CONSUMER "credit"
#define CREDIT(amount, id) "UPDATE account SET amount = amount + " amount " WHERE id = " id

typedef struct {
    const char *port, *user, *password, *database;
    int accounts;
} Options;

typedef struct {
    const Options *options;
    PGconn *postgres;
    MYSQL *mysql;
    MYSQL_STMT *claim, *credit;
} Client;

typedef struct {
    char key[37];
    char payload_hash[OUTBOX_INBOX_HASH_BYTES];
    int account;
} Transfer;

static void require(bool held, const char *complaint)
{
    if (!held)
        g_error("%s", complaint);
}

static void postgres_expect(const Client *client, PGresult *result, const char *rows)
{
    require(PQresultStatus(result) == PGRES_COMMAND_OK && g_str_equal(PQcmdTuples(result), rows),
            PQerrorMessage(client->postgres));
    PQclear(result);
}

static void postgres_open(Client *client)
{
    const Options *options = client->options;
    PGconn *db = PQsetdbLogin(HOST, options->port, NULL, NULL, options->database, options->user, options->password);
    client->postgres = db;
    postgres_expect(client, PQprepare(db, "claim", OUTBOX_INBOX_CLAIM_POSTGRES, 0, NULL), "");
    postgres_expect(client, PQprepare(db, "credit", CREDIT("$1", "$2"), 0, NULL), "");
}

static void postgres_apply(const Client *client, const Transfer *transfer)
{
    PGconn *db = client->postgres;
    const char *claim[] = {CONSUMER, transfer->key, transfer->payload_hash};
    const int lengths[] = {0, (int)strlen(transfer->key), OUTBOX_INBOX_HASH_BYTES};
    g_autofree char *account = g_strdup_printf("%d", transfer->account);
    postgres_expect(client, PQexec(db, "BEGIN"), "");
    postgres_expect(client, PQexecPrepared(db, "claim", 3, claim, lengths, (const int[]){0, 1, 1}, 0), "1");
    postgres_expect(client, PQexecPrepared(db, "credit", 2, (const char *[]){"1", account}, NULL, NULL, 0), "1");
    postgres_expect(client, PQexec(db, "COMMIT"), "");
}

static MYSQL_STMT *my_prepare(MYSQL *db, const char *sql)
{
    MYSQL_STMT *statement = mysql_stmt_init(db);
    require(mysql_stmt_prepare(statement, sql, strlen(sql)) == 0, mysql_stmt_error(statement));
    return statement;
}

/* With autocommit off, it needs no BEGIN. */
static void my_open(Client *client)
{
    const Options *options = client->options;
    MYSQL *db = client->mysql = mysql_init(NULL);
    unsigned port = (unsigned)strtol(options->port, NULL, 10);
    require(mysql_real_connect(db, HOST, options->user, options->password, options->database, port, NULL, 0) != NULL &&
                mysql_autocommit(db, false) == 0,
            mysql_error(db));
    client->claim = my_prepare(db, OUTBOX_INBOX_CLAIM_MYSQL);
    client->credit = my_prepare(db, CREDIT("?", "?"));
}

static void my_change_one_row(MYSQL_STMT *statement, MYSQL_BIND *binds)
{
    require(mysql_stmt_bind_param(statement, binds) == 0 && mysql_stmt_execute(statement) == 0 &&
                mysql_stmt_affected_rows(statement) == 1,
            mysql_stmt_error(statement));
}

static void my_apply(const Client *client, Transfer *transfer)
{
    int amount = 1;
    MYSQL_BIND claim[] = {
        {.buffer_type = MYSQL_TYPE_STRING, .buffer = CONSUMER, .buffer_length = strlen(CONSUMER)},
        {.buffer_type = MYSQL_TYPE_BLOB, .buffer = transfer->key, .buffer_length = strlen(transfer->key)},
        {.buffer_type = MYSQL_TYPE_BLOB, .buffer = transfer->payload_hash, .buffer_length = OUTBOX_INBOX_HASH_BYTES},
    };
    MYSQL_BIND credit[] = {{.buffer_type = MYSQL_TYPE_LONG, .buffer = &amount},
                           {.buffer_type = MYSQL_TYPE_LONG, .buffer = &transfer->account}};
    my_change_one_row(client->claim, claim);
    my_change_one_row(client->credit, credit);
    require(mysql_commit(client->mysql) == 0, mysql_error(client->mysql));
}

static void consume(void *data, GRand *random)
{
    const Client *client = data;
    /* The key rises with time, as a message id does, and random bytes stand in for the hash. */
    Transfer transfer = {.account = g_rand_int_range(random, 0, client->options->accounts)};
    g_snprintf(transfer.key, sizeof transfer.key, "%018" G_GINT64_MODIFIER "x%018x", g_get_real_time(),
               g_rand_int(random));
    for (size_t i = 0; i < OUTBOX_INBOX_HASH_BYTES; i++)
        transfer.payload_hash[i] = (char)g_rand_int(random);
    if (client->postgres != NULL)
        postgres_apply(client, &transfer);
    else
        my_apply(client, &transfer);
}

int main(int argc, char **argv)
{
    require(argc == 9, "usage: textbook postgres|mysql PORT USER PASSWORD DATABASE CLIENTS ACCOUNTS MILLISECONDS");
    Options options = {argv[2], argv[3], argv[4], argv[5], (int)strtol(argv[7], NULL, 10)};
    size_t count = strtoul(argv[6], NULL, 10);
    g_autofree Client *clients = g_new0(Client, count);
    for (size_t i = 0; i < count; i++) {
        clients[i].options = &options;
        (g_str_equal(argv[1], "postgres") ? postgres_open : my_open)(&clients[i]);
    }
    tally_print(clients_run(clients, count, sizeof *clients, consume, argv[8]));
    return 0;
}
