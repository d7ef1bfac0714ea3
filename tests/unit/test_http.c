#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "core/retry.h"
#include "http/call.h"
#include "http/headers.h"

static HttpTarget *target_for(const char *url, int64_t timeout_us)
{
    char *headers[] = {"x-api-key", "key-123456", NULL};
    g_autoptr(GError) error = NULL;
    HttpTarget *target =
        http_target_new(&(HttpEndpoint){.url = (char *)url, .timeout_us = timeout_us, .headers = headers}, &error);
    g_assert_no_error(error);
    return target;
}

static void test_retry_after(void)
{
    const int64_t now_us = INT64_C(784111777) * SECOND - 90 * SECOND;
    const struct {
        const char *value;
        int64_t wait_us;
    } cases[] = {
        {"120", 120 * SECOND},
        {" 7 ", 7 * SECOND},
        {"99999999999999999999999", RETRY_AFTER_MAX_US},
        {"Sun, 06 Nov 1994 08:49:37 GMT", 90 * SECOND},
        {"Sunday, 06-Nov-94 08:49:37 GMT", 90 * SECOND},
        {"Sun Nov  6 08:49:37 1994", 90 * SECOND},
        {"Sat, 05 Nov 1994 08:49:37 GMT", 0},
        {"Fri, 31 Dec 9999 23:59:59 GMT", RETRY_AFTER_MAX_US},
        {"-5", 0},
        {"soon", 0},
        {"", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpint(http_retry_after_us(cases[i].value, now_us), ==, cases[i].wait_us);
}

static void test_numbers(void)
{
    g_assert_cmpstr(http_number(0).text, ==, "0");
    g_assert_cmpstr(http_number(1000).text, ==, "1000");
    g_assert_cmpstr(http_number(UINT64_MAX).text, ==, "18446744073709551615");
}

static void test_quote_masks_secrets(void)
{
    g_autoptr(HttpTarget) target = target_for("http://ann:p%40ss@127.0.0.1/in/T0KEN77?sig=abcdef", SECOND);
    const char *answer = "no /in/T0KEN77?sig=abcdef\n\\/in\\/t0ken77 p@ss key-123456 Basic YW5uOnBAc3M=\033";
    g_autofree char *quote = http_target_quote(target, answer, strlen(answer));
    g_assert_cmpstr(quote, ==, "no ***********?********** \\/in\\/******* **** ********** ******************");

    g_autofree char *at_edge = g_strdup_printf("%0197dT0KEN77", 0);
    g_autofree char *cut = http_target_quote(target, at_edge, strlen(at_edge));
    g_assert_true(g_str_has_suffix(cut, "0***"));
}

/* It never accepts, but the kernel makes connections for it. */
static int listen_on_loopback(char **url)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    g_assert_no_errno(bind(listener, (struct sockaddr *)&address, length));
    g_assert_no_errno(listen(listener, 8));
    g_assert_no_errno(getsockname(listener, (struct sockaddr *)&address, &length));
    *url = g_strdup_printf("http://127.0.0.1:%d/", ntohs(address.sin_port));
    return listener;
}

typedef struct {
    int listener;
    HttpCaller *caller;
} Scene;

static void *answer_once(void *data)
{
    static const char ANSWER[] = "HTTP/1.1 201 Created\r\ncontent-length: 6\r\n\r\nstored";
    int connection = accept(((Scene *)data)->listener, NULL, NULL);
    char request[1000];
    g_assert_cmpint(read(connection, request, sizeof request), >, 0);
    g_assert_cmpint(write(connection, ANSWER, strlen(ANSWER)), ==, strlen(ANSWER));
    close(connection);
    return NULL;
}

static void *cancel_once_connected(void *data)
{
    Scene *scene = data;
    poll(&(struct pollfd){.fd = scene->listener, .events = POLLIN}, 1, -1);
    http_caller_cancel(scene->caller);
    return NULL;
}

static HttpAnswer call_while(HttpCaller *caller, GThreadFunc other_side, int64_t timeout_us)
{
    g_autofree char *url = NULL;
    Scene scene = {listen_on_loopback(&url), caller};
    g_autoptr(HttpTarget) target = target_for(url, timeout_us);
    GThread *thread = other_side != NULL ? g_thread_new("other side", other_side, &scene) : NULL;
    HttpAnswer answer = http_call(
        caller, &(HttpRequest){.target = target, .body = &(Bytes){"{}", 2}, .body_pieces = 1, .keep_bytes = 5});
    g_clear_pointer(&thread, g_thread_join);
    close(scene.listener);
    return answer;
}

static void test_call_is_answered(void)
{
    g_autoptr(HttpCaller) caller = http_caller_new();
    g_auto(HttpAnswer) answer = call_while(caller, answer_once, HOUR);
    g_assert_true(http_answer_is_success(&answer));
    g_assert_cmpstr(answer.body->str, ==, "store");
    g_assert_true(answer.body_truncated);
}

static void test_call_keeps_its_deadline(void)
{
    g_autoptr(HttpCaller) caller = http_caller_new();
    g_auto(HttpAnswer) answer = call_while(caller, NULL, 100 * MILLISECOND);
    g_assert_cmpint(answer.end, !=, HTTP_ANSWERED);
    g_assert_true(g_str_has_suffix(answer.error, "within 0.1s"));
}

static void test_call_is_cancelled_from_another_thread(void)
{
    g_autoptr(HttpCaller) caller = http_caller_new();
    g_auto(HttpAnswer) answer = call_while(caller, cancel_once_connected, HOUR);
    g_assert_cmpstr(answer.error, ==, "cancelled");
    g_auto(HttpAnswer) later = call_while(caller, NULL, HOUR);
    g_assert_cmpint(later.end, ==, HTTP_NOT_SENT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/http/retry-after", test_retry_after);
    g_test_add_func("/http/numbers", test_numbers);
    g_test_add_func("/http/quote-masks-secrets", test_quote_masks_secrets);
    g_test_add_func("/http/call-is-answered", test_call_is_answered);
    g_test_add_func("/http/call-keeps-its-deadline", test_call_keeps_its_deadline);
    g_test_add_func("/http/call-is-cancelled-from-another-thread", test_call_is_cancelled_from_another_thread);
    return g_test_run();
}
