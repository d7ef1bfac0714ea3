#include "ops/doctor/probe.h"

#include <string.h>

#include "core/error.h"
#include "core/suggest.h"
#include "sink/sink.h"

#define TOPIC "outboxd.probe"
#define PAYLOAD "{\"outboxd_probe\":true}"

static Message *test_message(const DoctorRequest *request)
{
    const char *topic = request->probe_topic != NULL ? request->probe_topic : TOPIC;
    const char *payload = request->probe_payload != NULL ? request->probe_payload : PAYLOAD;
    MessageRow row = {.seq = 1,
                      .origin = {g_random_int(), g_get_real_time()},
                      .stored_bytes = strlen(topic) + strlen(payload),
                      .topic = text_bytes(topic),
                      .payload = text_bytes(payload)};
    /* An installation of its own keeps its id apart from every real message's. */
    return message_new((int64_t)g_random_int() << 28, &row);
}

bool probe_check_request(const Config *config, const DoctorRequest *request, GError **error)
{
    bool probes = request->probes != NULL && request->probes->len > 0;
    if (!probes && (request->probe_topic != NULL || request->probe_payload != NULL))
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "a topic or payload is given, but no route to probe\nhint: add --probe ROUTE");
    for (guint i = 0; probes && i < request->probes->len; i++) {
        const char *name = request->probes->pdata[i];
        const RouteConfig *route = config_route(config, name);
        if (route == NULL || route->http == NULL)
            return outbox_fail(error, OUTBOX_ERROR_USAGE,
                               "cannot probe \"%s\"\nhint: name a route of the config that has an http sink",
                               suggest_shown(name));
    }
    g_autoptr(Message) message = test_message(request);
    return message->defect == NULL ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "the test message cannot be sent: %s", message->defect);
}

static void note_end(Delivery **deliveries, G_GNUC_UNUSED size_t count, void *ended)
{
    g_async_queue_push(ended, deliveries[0]);
}

/* The second is only sent once the first is acknowledged. */
static bool send_twice(const Exam *exam, Delivery deliveries[2], GError **error)
{
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    Senders *senders = senders_new(note_end, ended);
    Sink *sink = sink_open(senders, (Config *)exam->config, exam->route, error); /* it only takes a reference */
    for (size_t i = 0; sink != NULL && i < 2 && (i == 0 || deliveries[0].outcome == OUTCOME_ACKNOWLEDGED); i++) {
        sink_send(sink, &deliveries[i]);
        senders_flush(senders);
        g_async_queue_pop(ended); /* within the route's timeout */
    }
    senders_stop(senders);
    if (sink != NULL)
        sink_close(sink);
    senders_free(senders);
    return sink != NULL;
}

bool probe_route(Exam *exam, GError **error)
{
    GPtrArray *probes = (GPtrArray *)exam->request->probes;
    if (exam->route->http == NULL)
        return true;
    if (probes == NULL || !g_ptr_array_find_with_equal_func(probes, exam->route->name, g_str_equal, NULL)) {
        g_autofree char *fix =
            g_strdup_printf("run `outboxd doctor --probe %s`, which sends a test message twice", exam->route->name);
        return exam_find(exam, VERDICT_NOT_CHECKED, fix, "no probe was asked for");
    }
    g_autoptr(Message) message = test_message(exam->request);
    Delivery deliveries[2] = {{&message, 1, exam->route->name}, {&message, 1, exam->route->name}};
    if (!send_twice(exam, deliveries, error))
        return false;
    g_autofree char *first_error = deliveries[0].error;
    g_autofree char *second_error = deliveries[1].error;
    if (deliveries[0].outcome != OUTCOME_ACKNOWLEDGED)
        return exam_find(exam, VERDICT_NOT_CHECKED,
                         "see that the consumer is up, and give a message that it takes with --topic and --payload",
                         "test message %s was not acknowledged, so it was not repeated: %s", message->id, first_error);
    if (deliveries[1].outcome != OUTCOME_ACKNOWLEDGED)
        return exam_find(exam, deliveries[1].outcome == OUTCOME_REJECTED ? VERDICT_FAIL : VERDICT_NOT_CHECKED,
                         "have the consumer acknowledge a repeat and do nothing, or it ends as a dead letter",
                         "test message %s was acknowledged, but its repeat was not: %s", message->id, second_error);
    return exam_pass(exam, "test message %s was acknowledged both times; that does not show that it took effect once",
                     message->id);
}
