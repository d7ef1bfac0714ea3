/* An HTTP/1.1 answer: it means the same wherever the network cuts it in two. Nothing is connected to. */
#include "core/encoding.h"
#include "fuzz.h"
#include "http/internal.h"
#include "sink/http/judge.h"

static void keep_answer(HttpAnswer *answer, void *kept)
{
    *(HttpAnswer *)kept = *answer;
}

static HttpAnswer read_answer(HttpTarget *target, Bytes input, size_t cut)
{
    HttpAnswer answer = {0};
    HttpLoop *loop = http_loop_new();
    HttpPool *pool = http_pool_new(loop, target);
    http_pool_start(pool, &(HttpRequest){target, {"", 0}, .keep_bytes = 100}, keep_answer, &answer);
    void *session = HTTP1.open(NULL);
    HTTP1.start(session, g_queue_peek_head(&pool->waiting));
    g_autoptr(GString) output = g_string_new(NULL);
    do
        HTTP1.fill(session, g_string_truncate(output, 0));
    while (output->len > 0);

    Bytes pieces[] = {{input.data, cut}, {input.data + cut, input.length - cut}, {"", 0}};
    for (size_t i = cut == 0; i < G_N_ELEMENTS(pieces) && HTTP1.receive(session, pieces[i]) == NULL;)
        i++;
    HTTP1.close(session);
    http_pool_free(pool);
    http_loop_free(loop);
    return answer;
}

static void fuzz(Bytes input)
{
    g_autoptr(HttpTarget) target =
        http_target_new(&(HttpEndpoint){"http://u:s3cret@localhost/", .headers = (char *[]){NULL}}, NULL);
    g_auto(HttpAnswer) whole = read_answer(target, input, 0);
    g_auto(HttpAnswer) halved = read_answer(target, input, input.length / 2);
    g_assert(whole.end == halved.end && whole.status == halved.status);
    g_assert(whole.retry_after_us >= 0 && whole.retry_after_us <= RETRY_AFTER_MAX_US);
    if (whole.end == HTTP_ANSWERED && whole.body != NULL)
        g_assert(g_string_equal(whole.body, halved.body));

    g_autoptr(GArray) no_statuses = g_array_new(false, false, sizeof(int64_t));
    Delivery delivery = {0};
    judge_answer(&(HttpSinkConfig){.dead_on = no_statuses, .success_pointer = "/a/0", .success_equals = "0"}, target,
                 &whole, &delivery);
    g_autofree char *error = delivery.error;
    if (delivery.outcome == OUTCOME_ACKNOWLEDGED)
        g_assert(whole.status / 100 == 2 && whole.body != NULL);
    else
        g_assert(text_is_plain(error, strlen(error)) && strstr(error, "s3cret") == NULL);
}
