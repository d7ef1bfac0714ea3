/* Requests that libcurl carries from start to end. */
#include <stdio.h>
#include <string.h>

#include "http/headers.h"
#include "http/multi.h"

#define RETRY_AFTER "retry-after:"

typedef struct {
    Transfer transfer;
    struct curl_slist *headers;
    size_t body_offset;
} Carrier;

static size_t read_body(char *buffer, size_t size, size_t count, void *data)
{
    Carrier *carrier = data;
    Bytes rest = exchange_body_at(carrier->transfer.exchange, carrier->body_offset);
    size_t length = MIN(rest.length, size * count);
    memcpy(buffer, rest.data, length);
    carrier->body_offset += length;
    return length;
}

static int seek_body(void *data, curl_off_t offset, G_GNUC_UNUSED int origin)
{
    ((Carrier *)data)->body_offset = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static int note_connected(void *data, G_GNUC_UNUSED char *remote, G_GNUC_UNUSED char *local,
                          G_GNUC_UNUSED int remote_port, G_GNUC_UNUSED int local_port)
{
    Carrier *carrier = data;
    carrier->transfer.exchange->sent = true;
    carrier->body_offset = 0;
    return CURL_PREREQFUNC_OK;
}

static size_t take_header(char *line, size_t size, size_t count, void *data)
{
    Transfer *transfer = data;
    HttpAnswer *answer = &transfer->exchange->answer;
    size_t length = size * count;
    if (answer->status == 0 && (line[0] == '\r' || line[0] == '\n')) {
        long status = 0;
        curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
        answer->status = status >= 200 ? (int)status : 0;
    } else if (length > strlen(RETRY_AFTER) && g_ascii_strncasecmp(line, RETRY_AFTER, strlen(RETRY_AFTER)) == 0) {
        g_autofree char *value = g_strndup(line + strlen(RETRY_AFTER), length - strlen(RETRY_AFTER));
        answer->retry_after_us = http_retry_after_us(value, g_get_real_time());
    }
    return exchange_count(transfer->exchange, length) ? length : 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *data)
{
    Exchange *exchange = ((Transfer *)data)->exchange;
    exchange_keep_body(exchange, bytes, size * count);
    return exchange_count(exchange, size * count) ? size * count : 0;
}

static void release(Exchange *exchange)
{
    Carrier *carrier = exchange->carrier;
    transfer_stop(&carrier->transfer);
    g_clear_pointer(&carrier->headers, curl_slist_free_all);
    g_queue_push_head(&exchange->pool->idle, carrier);
}

static void ended(Transfer *transfer, CURLcode code)
{
    Exchange *exchange = transfer->exchange;
    release(exchange);
    /* libcurl is content with a connection that closes in the middle of the head. */
    if (code == CURLE_OK && exchange->answer.status != 0)
        exchange_succeed(exchange);
    else
        transfer_fail(transfer, code == CURLE_OK ? CURLE_PARTIAL_FILE : code);
}

static Carrier *carrier_new(const HttpTarget *target)
{
    static const long VERSIONS[] = {
        [HTTP_VERSION_AUTO] = CURL_HTTP_VERSION_2TLS,
        [HTTP_VERSION_1_1] = CURL_HTTP_VERSION_1_1,
        [HTTP_VERSION_2] = CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE,
    };
    Carrier *carrier = g_new0(Carrier, 1);
    transfer_init(&carrier->transfer, target, ended);
    CURL *easy = carrier->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, VERSIONS[target->version]);
    /* Learn whether the first connection can carry many requests before opening more. */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)(target->trust != NULL && target->version != HTTP_VERSION_1_1));
    curl_easy_setopt(easy, CURLOPT_POST, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, note_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, carrier);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_body);
    curl_easy_setopt(easy, CURLOPT_READDATA, carrier);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_body);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, carrier);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, carrier);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, carrier);
    return carrier;
}

static void carrier_free(void *data)
{
    curl_easy_cleanup(((Carrier *)data)->transfer.easy);
    g_free(data);
}

static struct curl_slist *append_lines(struct curl_slist *list, Bytes lines)
{
    g_autofree char *copy = g_strndup(lines.data, lines.length);
    for (char *line = copy, *end; line != NULL && (end = strchr(line, '\r')) != NULL; line = end + 2) {
        *end = '\0';
        /* To libcurl, "name:" removes a header and "name;" sends it empty. */
        if (end[-1] == ' ')
            g_strlcpy(end - 2, ";", 2);
        list = curl_slist_append(list, line);
    }
    return list;
}

static void start(Exchange *exchange)
{
    const HttpRequest *request = &exchange->request;
    const HttpTarget *target = request->target;
    Carrier *carrier = g_queue_pop_head(&exchange->pool->idle);
    if (carrier == NULL)
        carrier = carrier_new(target);
    exchange->carrier = carrier;

    carrier->headers = append_lines(NULL, (Bytes){target->headers->str, target->headers->len});
    carrier->headers = append_lines(carrier->headers, request->headers);
    /* These keep libcurl from adding its own. */
    carrier->headers = curl_slist_append(carrier->headers, "accept:");
    carrier->headers = curl_slist_append(carrier->headers, "content-type:");
    carrier->headers = curl_slist_append(carrier->headers, "expect:");

    CURL *easy = carrier->transfer.easy;
    Bytes first = exchange_body_at(exchange, 0);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, carrier->headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body_bytes);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, first.length == exchange->body_bytes ? first.data : NULL);
    transfer_start(&carrier->transfer, exchange);
}

const Transport CURL_TRANSPORT = {.start = start, .abandon = release, .free_idle = carrier_free};
