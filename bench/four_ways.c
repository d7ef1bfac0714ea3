/*
 * The application of examples/transfer/four_ways.py, compiled: a thread for each client, with prepared statements and
 * kept connections. It reads the same environment.
 *
 * Usage: four_ways local|two-phase|table|half CLIENTS ACCOUNTS MILLISECONDS
 * Prints "started", and then the transfers made, those aborted, and the median and 99th percentile of a call in µs.
 */
#include <curl/curl.h>
#include <libpq-fe.h>
#include <stdbool.h>
#include <string.h>

#include "clients.h"

typedef struct Client Client;

typedef struct {
    char serial[40];
    char user_id[12];
    char payload[48];
} Transfer;

typedef struct {
    const char *name;
    bool (*transfer)(Client *client, const Transfer *transfer);
    bool uses_database;
} Way;

struct Client {
    const Way *way;
    int accounts;
    PGconn *db;
    CURL *http;
    struct curl_slist *headers;
    GString *answer;
    GArray *waits_us;
    int64_t made;
};

static const char *const STATEMENTS[][2] = {
    {"debit", "UPDATE wallet SET cents = cents - 1 WHERE user_id = $1 AND cents >= 1"},
    {"credit", "UPDATE account SET cents = cents + 1 WHERE user_id = $1"},
    {"enqueue", "INSERT INTO outbox_message (topic, idempotency_key, payload) VALUES ('transfer.debited', $1, $2)"},
    {"decide", "INSERT INTO outbox_decision (id, outcome) VALUES ($1, 'commit')"},
};

static void expect(const Client *client, PGresult *result, const char *rows)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK || !g_str_equal(PQcmdTuples(result), rows))
        g_error("a statement failed: %s", PQerrorMessage(client->db));
    PQclear(result);
}

static void command(const Client *client, const char *sql)
{
    expect(client, PQexec(client->db, sql), "");
}

/* `second` may be NULL. */
static void change(const Client *client, const char *statement, const char *first, const char *second)
{
    const char *values[] = {first, second};
    expect(client, PQexecPrepared(client->db, statement, second != NULL ? 2 : 1, values, NULL, NULL, 0), "1");
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *answer)
{
    g_string_append_len(answer, bytes, (gssize)(size * count));
    return size * count;
}

static void call(Client *client, const char *method, const char *area, const Transfer *transfer, const char *verb,
                 const char *body)
{
    g_autofree char *url =
        g_strdup_printf("http://%s/v1/%s/%s%s", getenv("OUTBOXD_LISTEN"), area, transfer->serial, verb);
    g_string_truncate(client->answer, 0);
    curl_easy_setopt(client->http, CURLOPT_URL, url);
    curl_easy_setopt(client->http, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(client->http, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(client->http);
    if (code != CURLE_OK)
        g_error("%s %s: %s", method, url, curl_easy_strerror(code));
}

static bool local_transaction(Client *client, const Transfer *transfer)
{
    command(client, "BEGIN");
    change(client, "debit", transfer->user_id, NULL);
    change(client, "credit", transfer->user_id, NULL);
    command(client, "COMMIT");
    return true;
}

static bool two_phase_commit(Client *client, const Transfer *transfer)
{
    g_autofree char *body = g_strdup_printf("{\"name\":\"transfer\",\"params\":%s}", transfer->payload);
    call(client, "PUT", "transactions", transfer, "", body);
    return strstr(client->answer->str, "\"state\":\"committed\"") != NULL;
}

static bool message_table(Client *client, const Transfer *transfer)
{
    command(client, "BEGIN");
    change(client, "enqueue", transfer->serial, transfer->payload);
    change(client, "debit", transfer->user_id, NULL);
    command(client, "COMMIT");
    return true;
}

static bool half_message(Client *client, const Transfer *transfer)
{
    g_autofree char *body = g_strdup_printf(
        "{\"topic\":\"transfer.debited\",\"idempotency_key\":\"%s\",\"payload\":%s,\"check\":\"debits\"}",
        transfer->serial, transfer->payload);
    call(client, "PUT", "half", transfer, "", body);
    command(client, "BEGIN");
    change(client, "decide", transfer->serial, NULL);
    change(client, "debit", transfer->user_id, NULL);
    command(client, "COMMIT");
    call(client, "POST", "half", transfer, "/confirm", "");
    return true;
}

static const Way WAYS[] = {
    {"local", local_transaction, true},
    {"two-phase", two_phase_commit, false},
    {"table", message_table, true},
    {"half", half_message, true},
};

static void open_client(Client *client)
{
    client->db = client->way->uses_database ? PQconnectdb(getenv("WALLET_URL")) : NULL;
    for (size_t i = 0; client->db != NULL && i < G_N_ELEMENTS(STATEMENTS); i++)
        expect(client, PQprepare(client->db, STATEMENTS[i][0], STATEMENTS[i][1], 0, NULL), "");
    g_autofree char *token = g_strconcat("Authorization: Bearer ", getenv("OUTBOXD_TOKEN"), NULL);
    client->headers = curl_slist_append(curl_slist_append(NULL, token), "Content-Type: application/json");
    client->answer = g_string_new(NULL);
    client->waits_us = g_array_new(false, false, sizeof(int64_t));
    client->http = curl_easy_init();
    curl_easy_setopt(client->http, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(client->http, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(client->http, CURLOPT_WRITEDATA, client->answer);
    curl_easy_setopt(client->http, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(client->http, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(client->http, CURLOPT_PROXY, "");
}

static void close_client(Client *client)
{
    PQfinish(client->db);
    curl_easy_cleanup(client->http);
    curl_slist_free_all(client->headers);
    g_string_free(client->answer, true);
    g_array_unref(client->waits_us);
}

static void work(void *data, GRand *random)
{
    Client *client = data;
    int64_t began_us = g_get_monotonic_time();
    Transfer transfer;
    g_snprintf(transfer.serial, sizeof transfer.serial, "%" G_GINT64_FORMAT "-%08x", began_us, g_rand_int(random));
    g_snprintf(transfer.user_id, sizeof transfer.user_id, "%d", g_rand_int_range(random, 0, client->accounts));
    g_snprintf(transfer.payload, sizeof transfer.payload, "{\"user_id\":%s,\"cents\":1}", transfer.user_id);
    client->made += client->way->transfer(client, &transfer);
    int64_t wait_us = g_get_monotonic_time() - began_us;
    g_array_append_val(client->waits_us, wait_us);
}

static int compare_waits(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) - (*(const int64_t *)left < *(const int64_t *)right);
}

int main(int argc, char **argv)
{
    const Way *way = NULL;
    for (size_t i = 0; argc == 5 && i < G_N_ELEMENTS(WAYS); i++)
        way = g_str_equal(WAYS[i].name, argv[1]) ? &WAYS[i] : way;
    if (way == NULL)
        g_error("usage: four_ways local|two-phase|table|half CLIENTS ACCOUNTS MILLISECONDS");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    size_t count = strtoul(argv[2], NULL, 10);
    g_autofree Client *clients = g_new0(Client, count);
    for (size_t i = 0; i < count; i++) {
        clients[i] = (Client){way, (int)strtol(argv[3], NULL, 10)};
        open_client(&clients[i]);
    }

    puts("started");
    (void)fflush(stdout);
    clients_run(clients, count, sizeof *clients, work, argv[4]);
    g_autoptr(GArray) waits = g_array_new(false, false, sizeof(int64_t));
    int64_t made = 0;
    for (size_t i = 0; i < count; i++) {
        g_array_append_vals(waits, clients[i].waits_us->data, clients[i].waits_us->len);
        made += clients[i].made;
        close_client(&clients[i]);
    }
    g_array_sort(waits, compare_waits);
    printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n", made,
           waits->len - made, g_array_index(waits, int64_t, waits->len / 2),
           g_array_index(waits, int64_t, (size_t)waits->len * 99 / 100));
    return 0;
}
