/* Ships each order once. It reads DATABASE_URL, WEBHOOK_SECRET and PORT. */
#include <arpa/inet.h>
#include <libpq-fe.h>
#include <microhttpd.h>
#include <outbox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    size_t length;
    char text[64 * 1024]; /* always ends with a NUL */
} Body;

/* 0, or the HTTP status for the error. */
static unsigned run(PGconn *db, const char *sql, const char *value)
{
    PGresult *result = PQexecParams(db, sql, value != NULL, NULL, &value, NULL, NULL, 0);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    unsigned failure = state != NULL && strncmp(state, "23", 2) == 0 ? 422 : 500;
    failure = PQresultStatus(result) == PGRES_COMMAND_OK ? 0 : failure;
    PQclear(result);
    return failure;
}

/* On an error the transaction is left open, and closing the connection rolls it back. */
static unsigned ship_once(PGconn *db, const char *id, const char *key, const Body *body)
{
    if (PQsetClientEncoding(db, "UTF8") != 0 || run(db, "BEGIN", NULL) != 0)
        return 500;
    OutboxStatus status = outbox_inbox_claim(outbox_postgres(db), "shipping", id, body->text, body->length, NULL);
    if (status == OUTBOX_OK && (key == NULL || strstr(key, ":") != NULL)) /* without a colon, it is the id again */
        status = outbox_inbox_claim(outbox_postgres(db), "shipping", key, body->text, body->length, NULL);
    if (status != OUTBOX_OK && status != OUTBOX_DUPLICATE)
        return status == OUTBOX_CONFLICT ? 409 : 500;

    const char *ship = "INSERT INTO shipments SELECT * FROM json_to_record($1) AS o (id TEXT, quantity INTEGER)";
    unsigned failure = status == OUTBOX_OK ? run(db, ship, body->text) : 0;
    if (failure == 0)
        failure = run(db, "COMMIT", NULL);
    return failure != 0 ? failure : status == OUTBOX_OK ? 201 : 200;
}

static const char *header(struct MHD_Connection *http, const char *name)
{
    return MHD_lookup_connection_value(http, MHD_HEADER_KIND, name);
}

static unsigned receive(struct MHD_Connection *http, const Body *body)
{
    const char *secret = getenv("WEBHOOK_SECRET");
    OutboxWebhook request = {header(http, "webhook-id"), header(http, "webhook-timestamp"),
                             header(http, "webhook-signature"), body->text, body->length};
    OutboxError error;
    if (outbox_verify(&request, &secret, 1, time(NULL), &error) != OUTBOX_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 401;
    }
    PGconn *db = PQconnectdb(getenv("DATABASE_URL")); /* a real service keeps a pool */
    unsigned status = ship_once(db, request.id, header(http, "idempotency-key"), body);
    PQfinish(db);
    return status;
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result serve(void *unused, struct MHD_Connection *http, const char *url, const char *method,
                             const char *version, const char *piece, size_t *length, void **state)
{
    (void)unused, (void)url, (void)method, (void)version;
    Body *body = *state;
    if (body == NULL)
        return (*state = calloc(1, sizeof *body)) != NULL ? MHD_YES : MHD_NO;
    if (*length >= sizeof body->text - body->length)
        return MHD_NO;
    if (*length > 0) {
        memcpy(body->text + body->length, piece, *length);
        body->length += *length;
        *length = 0;
        return MHD_YES;
    }
    struct MHD_Response *empty = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result queued = MHD_queue_response(http, receive(http, body), empty);
    MHD_destroy_response(empty);
    return queued;
}

static void finish(void *unused, struct MHD_Connection *http, void **state, enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)http, (void)why;
    free(*state);
}

int main(void)
{
    const char *port = getenv("PORT");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    address.sin_port = htons(port != NULL ? strtol(port, NULL, 10) : 8080);
    if (getenv("DATABASE_URL") == NULL ||
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD, 0, NULL, NULL, serve, NULL,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_COMPLETED, finish, NULL,
                         MHD_OPTION_END) == NULL) {
        fputs("DATABASE_URL is not set, or the port is taken\n", stderr);
        return 1;
    }
    return pause();
}
