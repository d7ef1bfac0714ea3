/*
 * Commits messages on a schedule, receives them, and times both on one clock.
 *
 * Usage: stopwatch DATABASE_URL STATEMENT PORT < SCHEDULE
 * The schedule has a line for each message: when to begin its transaction, in microseconds from the start. The
 * statement enqueues a body that starts with {"order":$1. For each message, prints three times in microseconds: from
 * the schedule until just before COMMIT was sent, from then until its answer, and from then until the body had arrived.
 */
#include <arpa/inet.h>
#include <glib.h>
#include <libpq-fe.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRODUCERS 8 /* So that a slow commit does not put off the next. */
#define FIRST_ORDER 1000000000
#define BEFORE_ORDER "{\"order\":"
#define PAYLOAD_BYTES 250
#define PATIENCE_US ((guint64)40 * G_USEC_PER_SEC)

typedef struct {
    int64_t due_us, committing_us, committed_us, arrived_us;
} Message;

typedef struct {
    GArray *messages;
    int next; /* The first that no producer has taken. */
    int64_t start_us;
    GAsyncQueue *all_arrived;
    unsigned arrived; /* Only the receiver's thread uses it. */
} Run;

typedef struct {
    Run *run;
    PGconn *db;
    GThread *thread;
} Producer;

static void require(PGconn *db, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        g_error("%s", PQerrorMessage(db));
    PQclear(result);
}

static void *produce(void *data)
{
    Producer *producer = data;
    Run *run = producer->run;
    PGconn *db = producer->db;
    for (int i; (i = g_atomic_int_add(&run->next, 1)) < (int)run->messages->len;) {
        Message *message = &g_array_index(run->messages, Message, i);
        g_autofree char *order = g_strdup_printf("%d", FIRST_ORDER + i);
        int64_t wait_us = run->start_us + message->due_us - g_get_monotonic_time();
        if (wait_us > 0)
            g_usleep((gulong)wait_us);
        require(db, PQexec(db, "BEGIN"));
        require(db, PQexecPrepared(db, "enqueue", 1, (const char *[]){order}, NULL, NULL, 0));
        message->committing_us = g_get_monotonic_time();
        require(db, PQexec(db, "COMMIT"));
        message->committed_us = g_get_monotonic_time();
    }
    return NULL;
}

static void note_arrival(Run *run, const GString *body)
{
    int64_t now_us = g_get_monotonic_time();
    if (body->len != PAYLOAD_BYTES || !g_str_has_prefix(body->str, BEFORE_ORDER))
        g_error("not a message: %s", body->str);
    size_t i = strtoul(body->str + strlen(BEFORE_ORDER), NULL, 10) - FIRST_ORDER;
    if (i >= run->messages->len)
        g_error("never enqueued: %s", body->str);
    Message *message = &g_array_index(run->messages, Message, i);
    if (message->arrived_us != 0)
        return;
    message->arrived_us = now_us;
    if (++run->arrived == run->messages->len)
        g_async_queue_push(run->all_arrived, run);
}

/* Called for a request's head, for each part of its body, and at its end. */
static enum MHD_Result receive(void *run, struct MHD_Connection *connection, G_GNUC_UNUSED const char *path,
                               G_GNUC_UNUSED const char *method, G_GNUC_UNUSED const char *version, const char *part,
                               size_t *part_size, void **body)
{
    if (*body == NULL) {
        *body = g_string_new(NULL);
        return MHD_YES;
    }
    if (*part_size > 0) {
        g_string_append_len(*body, part, (gssize)*part_size);
        *part_size = 0;
        return MHD_YES;
    }
    note_arrival(run, *body);
    g_string_free(g_steal_pointer(body), TRUE);
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_NO_CONTENT, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Daemon *start_receiver(Run *run, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *receiver = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, port, NULL, NULL, receive, run,
                                                   MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    if (receiver == NULL)
        g_error("cannot listen on port %u", port);
    return receiver;
}

static GArray *read_schedule(void)
{
    GArray *messages = g_array_new(FALSE, FALSE, sizeof(Message));
    for (char line[32]; fgets(line, sizeof line, stdin) != NULL;)
        g_array_append_vals(messages, &(Message){.due_us = strtol(line, NULL, 10)}, 1);
    return messages;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        g_error("usage: stopwatch DATABASE_URL STATEMENT PORT < SCHEDULE");
    Run run = {.messages = read_schedule(), .all_arrived = g_async_queue_new()};
    struct MHD_Daemon *receiver = start_receiver(&run, (uint16_t)strtoul(argv[3], NULL, 10));
    Producer producers[PRODUCERS];
    for (size_t i = 0; i < PRODUCERS; i++) {
        producers[i] = (Producer){&run, PQconnectdb(argv[1])};
        require(producers[i].db, PQprepare(producers[i].db, "enqueue", argv[2], 0, NULL));
    }

    run.start_us = g_get_monotonic_time();
    for (size_t i = 0; i < PRODUCERS; i++)
        producers[i].thread = g_thread_new("producer", produce, &producers[i]);
    for (size_t i = 0; i < PRODUCERS; i++) {
        g_thread_join(producers[i].thread);
        PQfinish(producers[i].db);
    }
    if (g_async_queue_timeout_pop(run.all_arrived, PATIENCE_US) == NULL)
        g_error("some messages never arrived");
    MHD_stop_daemon(receiver);

    for (unsigned i = 0; i < run.messages->len; i++) {
        const Message *message = &g_array_index(run.messages, Message, i);
        printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n",
               message->committing_us - run.start_us - message->due_us, message->committed_us - message->committing_us,
               message->arrived_us - message->committing_us);
    }
    return 0;
}
