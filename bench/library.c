/*
 * Times a call of liboutbox, or what an application would write by hand in its place.
 *
 * Usage: library postgres|mysql|sqlite PORT USER PASSWORD DATABASE enqueue|inbox|verify library|hand COUNT < PAYLOAD
 * For SQLite, DATABASE is the file. Prints the microseconds of one call; all are in one transaction, whose commit is
 * not timed. A statement by hand is plain text with its values in it, and one round trip.
 */
#include <glib.h>
#include <libpq-fe.h>
#include <mysql.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/outbox.h"

#define HOST "127.0.0.1"
#define TOPIC "order.created"
#define CONSUMER "billing"
#define SIGNING_KEY "0123456789abcdef01234567"
#define MESSAGE_ID "01a2e12e-a774-7000-8a73-b1740ad1ab0a"
#define NOW 1800000000

enum {
    KIND = 1,
    PORT,
    USER,
    PASSWORD,
    DATABASE,
    CALL,
    WAY,
    COUNT,
    ARGUMENT_COUNT
};

typedef struct {
    PGconn *postgres;
    MYSQL *mysql;
    sqlite3 *sqlite;
    OutboxDb db;
    char *payload; /* it has no quote or backslash */
    size_t length;
    char *secret, *signature;
} Client;

static void require(bool held, const char *complaint)
{
    if (!held)
        g_error("%s", complaint);
}

static void open_database(Client *client, char **argv)
{
    if (g_str_equal(argv[KIND], "postgres")) {
        client->postgres = PQsetdbLogin(HOST, argv[PORT], NULL, NULL, argv[DATABASE], argv[USER], argv[PASSWORD]);
        client->db = outbox_postgres(client->postgres);
    } else if (g_str_equal(argv[KIND], "mysql")) {
        unsigned port = (unsigned)strtoul(argv[PORT], NULL, 10);
        client->mysql = mysql_init(NULL);
        require(mysql_real_connect(client->mysql, HOST, argv[USER], argv[PASSWORD], argv[DATABASE], port, NULL, 0),
                "cannot connect");
        client->db = outbox_mysql(client->mysql);
    } else {
        require(sqlite3_open(argv[DATABASE], &client->sqlite) == SQLITE_OK, "cannot open the database");
        client->db = outbox_sqlite(client->sqlite);
    }
}

static void execute(const Client *client, const char *sql)
{
    if (client->postgres != NULL) {
        PGresult *result = PQexec(client->postgres, sql);
        require(PQresultStatus(result) == PGRES_COMMAND_OK, PQresultErrorMessage(result));
        PQclear(result);
    } else if (client->mysql != NULL) {
        if (mysql_query(client->mysql, sql) != 0)
            g_error("%s", mysql_error(client->mysql));
    } else if (sqlite3_exec(client->sqlite, sql, NULL, NULL, NULL) != SQLITE_OK) {
        g_error("%s", sqlite3_errmsg(client->sqlite));
    }
}

static void enqueue_by_library(const Client *client, const char *key)
{
    OutboxError error;
    OutboxMessage message = {.topic = TOPIC, .key = key, .payload = client->payload};
    require(outbox_enqueue(client->db, &message, &error) == OUTBOX_OK, error.message);
}

static void enqueue_by_hand(const Client *client, const char *key)
{
    g_autofree char *sql = g_strconcat("INSERT INTO outbox_message (topic, msg_key, payload) VALUES ('" TOPIC "', '",
                                       key, "', '", client->payload, "')", NULL);
    execute(client, sql);
}

static void inbox_by_library(const Client *client, const char *key)
{
    OutboxError error;
    require(outbox_inbox_claim(client->db, CONSUMER, key, client->payload, client->length, &error) == OUTBOX_OK,
            error.message);
}

static void inbox_by_hand(const Client *client, const char *key)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof hash + 1];
    SHA256((const unsigned char *)client->payload, client->length, hash);
    OPENSSL_buf2hexstr_ex(hex, sizeof hex, NULL, hash, sizeof hash, '\0');
    g_autofree char *sql =
        g_strconcat("INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) VALUES ('" CONSUMER "', '", key,
                    client->postgres != NULL ? "', '\\x" : "', x'", hex,
                    client->mysql != NULL ? "')" : "') ON CONFLICT DO NOTHING", NULL);
    execute(client, sql);
}

static char *sign(const Client *client)
{
    unsigned char mac[SHA256_DIGEST_LENGTH];
    g_autofree char *content = g_strconcat(MESSAGE_ID "." G_STRINGIFY(NOW) ".", client->payload, NULL);
    HMAC(EVP_sha256(), SIGNING_KEY, strlen(SIGNING_KEY), (unsigned char *)content, strlen(content), mac, NULL);
    g_autofree char *encoded = g_base64_encode(mac, sizeof mac);
    return g_strconcat("v1,", encoded, NULL);
}

static void verify_by_library(const Client *client, G_GNUC_UNUSED const char *key)
{
    OutboxError error;
    OutboxWebhook request = {MESSAGE_ID, G_STRINGIFY(NOW), client->signature, client->payload, client->length};
    const char *secrets[] = {client->secret};
    require(outbox_verify(&request, secrets, 1, NOW, &error) == OUTBOX_OK, error.message);
}

static void verify_by_hand(const Client *client, G_GNUC_UNUSED const char *key)
{
    g_autofree char *expected = sign(client);
    require(CRYPTO_memcmp(expected, client->signature, strlen(expected)) == 0, "the signature differs");
}

typedef void Call(const Client *client, const char *key);

static Call *find_call(const char *name, bool by_hand)
{
    if (g_str_equal(name, "enqueue"))
        return by_hand ? enqueue_by_hand : enqueue_by_library;
    if (g_str_equal(name, "inbox"))
        return by_hand ? inbox_by_hand : inbox_by_library;
    return by_hand ? verify_by_hand : verify_by_library;
}

int main(int argc, char **argv)
{
    require(argc == ARGUMENT_COUNT, "wrong arguments");
    Client client = {0};
    require(g_file_get_contents("/dev/stdin", &client.payload, &client.length, NULL), "cannot read the payload");
    g_autofree char *encoded_key = g_base64_encode((const unsigned char *)SIGNING_KEY, strlen(SIGNING_KEY));
    g_autofree char *secret = client.secret = g_strconcat("whsec_", encoded_key, NULL);
    g_autofree char *signature = client.signature = sign(&client);
    open_database(&client, argv);

    Call *call = find_call(argv[CALL], g_str_equal(argv[WAY], "hand"));
    long count = strtol(argv[COUNT], NULL, 10);
    execute(&client, "BEGIN");
    int64_t started_us = g_get_monotonic_time();
    for (long number = 0; number < count; number++) {
        char key[32];
        g_snprintf(key, sizeof key, "order-%09ld", number);
        call(&client, key);
    }
    printf("%f\n", (double)(g_get_monotonic_time() - started_us) / (double)count);
    execute(&client, "COMMIT");
    return 0;
}
