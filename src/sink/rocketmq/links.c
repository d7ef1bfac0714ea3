/* libcurl looks up names, connects and does TLS, all without blocking. It speaks no HTTP here. */
#include "sink/rocketmq/links.h"

#include "http/tcp.h"

#define IDLE_LIFE_US MINUTE /* servers close a connection after two, and a request could cross that */
#define READ_BYTES (64 * KIB)

typedef struct {
    int32_t id;
    GString *frame; /* NULL once it is written */
    size_t written;
    int64_t deadline_us;
    RocketCallDone done;
    void *data;
} Call;

typedef struct {
    char *address;
    CURL *easy;
    curl_socket_t fd; /* CURL_SOCKET_BAD while it connects */
    GQueue unsent;    /* Call */
    GQueue awaited;
    GString *input;
    bool may_have_more; /* to read, perhaps in a buffer of TLS where polling cannot see it */
    int64_t used_at_us;
    char *error; /* set once it is of no more use */
} Link;

struct RocketLinks {
    const RocketSinkConfig *config;
    CURLM *multi;
    GPtrArray *all; /* Link */
    int32_t last_id;
};

RocketLinks *rocket_links_new(const RocketSinkConfig *config)
{
    RocketLinks *links = g_new(RocketLinks, 1);
    *links = (RocketLinks){config, tcp_multi_new(), g_ptr_array_new()};
    return links;
}

int32_t rocket_links_next_id(RocketLinks *links)
{
    links->last_id = links->last_id % INT32_MAX + 1;
    return links->last_id;
}

static void fail(Link *link, const char *cause, const char *detail)
{
    if (link->error == NULL)
        link->error = g_strdup_printf("%s: %s: %s", cause, link->address, detail);
}

static Link *link_to(RocketLinks *links, const char *address)
{
    for (guint i = 0; i < links->all->len; i++) {
        Link *link = links->all->pdata[i];
        if (link->error == NULL && g_str_equal(link->address, address))
            return link;
    }
    Link *link = g_new(Link, 1);
    g_autofree char *url = g_strconcat(links->config->tls ? "https://" : "http://", address, NULL);
    *link =
        (Link){g_strdup(address), tcp_start(links->multi, url, "", link), CURL_SOCKET_BAD, .input = g_string_new(NULL)};
    curl_easy_setopt(link->easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(link->easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (links->config->ca_file != NULL) {
        curl_easy_setopt(link->easy, CURLOPT_CAINFO, links->config->ca_file);
        curl_easy_setopt(link->easy, CURLOPT_CAPATH, NULL);
    }
    g_ptr_array_add(links->all, link);
    return link;
}

void rocket_links_call(RocketLinks *links, const char *address, int32_t id, GString *frame, int64_t deadline_us,
                       RocketCallDone done, void *data)
{
    Link *link = link_to(links, address);
    link->used_at_us = g_get_monotonic_time();
    g_queue_push_tail(&link->unsent, g_memdup2(&(Call){id, frame, 0, deadline_us, done, data}, sizeof(Call)));
}

static void end_call(Call *call, RocketEnd end)
{
    if (call->frame != NULL)
        g_string_free(call->frame, true);
    call->done(&end, call->data);
    g_free(call);
}

static void link_close(RocketLinks *links, Link *link)
{
    curl_multi_remove_handle(links->multi, link->easy);
    curl_easy_cleanup(link->easy);
    while (!g_queue_is_empty(&link->awaited))
        end_call(g_queue_pop_head(&link->awaited), (RocketEnd){.was_sent = true, .error = link->error});
    while (!g_queue_is_empty(&link->unsent))
        end_call(g_queue_pop_head(&link->unsent), (RocketEnd){.error = link->error});
    g_string_free(link->input, true);
    g_free(link->address);
    g_free(link->error);
    g_free(link);
}

static void finish_connecting(RocketLinks *links)
{
    int count = 0;
    curl_multi_perform(links->multi, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(links->multi, &count)) != NULL;) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        Link *link = (Link *)private;
        CURLcode code = message->data.result;
        if (code == CURLE_OK)
            curl_easy_getinfo(link->easy, CURLINFO_ACTIVESOCKET, &link->fd);
        if (link->fd == CURL_SOCKET_BAD)
            fail(link, "cannot connect", tcp_explain(link->easy, code));
    }
}

static bool is_open(const Link *link)
{
    return link->fd != CURL_SOCKET_BAD && link->error == NULL;
}

static void write_calls(Link *link)
{
    for (Call *call = NULL; is_open(link) && (call = g_queue_peek_head(&link->unsent)) != NULL;) {
        size_t sent = 0;
        CURLcode code =
            curl_easy_send(link->easy, call->frame->str + call->written, call->frame->len - call->written, &sent);
        if (code == CURLE_AGAIN)
            return;
        if (code != CURLE_OK)
            fail(link, "connection lost", curl_easy_strerror(code));
        call->written += sent;
        if (call->written == call->frame->len) {
            g_string_free(g_steal_pointer(&call->frame), true);
            g_queue_push_tail_link(&link->awaited, g_queue_pop_head_link(&link->unsent));
        }
    }
}

static void hand_over(Link *link, const RocketReply *reply)
{
    for (GList *each = link->awaited.head; reply->is_reply && each != NULL; each = each->next) {
        Call *call = each->data;
        if (call->id == reply->id) {
            g_queue_delete_link(&link->awaited, each);
            end_call(call, (RocketEnd){.reply = reply, .was_sent = true});
            return;
        }
    }
}

/* One read a turn, so that a server which never stops talking cannot keep a deadline from being seen. */
static void read_replies(Link *link)
{
    char bytes[READ_BYTES];
    size_t length = 0;
    CURLcode code = is_open(link) ? curl_easy_recv(link->easy, bytes, sizeof bytes, &length) : CURLE_AGAIN;
    link->may_have_more = code != CURLE_AGAIN;
    if (code == CURLE_AGAIN)
        return;
    if (code != CURLE_OK || length == 0) {
        fail(link, "connection lost", code != CURLE_OK ? curl_easy_strerror(code) : "the server closed it");
        return;
    }
    g_string_append_len(link->input, bytes, (gssize)length);
    Bytes rest = {link->input->str, link->input->len};
    RocketRead result = ROCKET_READ_MORE;
    for (RocketReply reply; (result = rocket_read_reply(&rest, &reply)) == ROCKET_READ_FRAME;) {
        hand_over(link, &reply);
        rocket_reply_clear(&reply);
    }
    if (result == ROCKET_READ_GARBAGE)
        fail(link, "bad reply", "it is not RocketMQ's remoting protocol");
    g_string_erase(link->input, 0, rest.data - link->input->str);
}

static int64_t earliest_deadline(const GQueue *calls)
{
    int64_t earliest_us = NEVER;
    for (const GList *each = calls->head; each != NULL; each = each->next)
        earliest_us = MIN(earliest_us, ((const Call *)each->data)->deadline_us);
    return earliest_us;
}

/* One late call ends the whole connection, which may be half open. */
static int64_t closes_at(const Link *link)
{
    int64_t deadline_us = MIN(earliest_deadline(&link->unsent), earliest_deadline(&link->awaited));
    return link->error != NULL ? 0 : deadline_us != NEVER ? deadline_us : link->used_at_us + IDLE_LIFE_US;
}

static void sleep_until(RocketLinks *links, int64_t until_us, int wake_fd)
{
    g_autofree struct curl_waitfd *watched = g_new(struct curl_waitfd, links->all->len + 1);
    unsigned count = 0;
    watched[count++] = (struct curl_waitfd){wake_fd, CURL_WAIT_POLLIN};
    for (guint i = 0; i < links->all->len; i++) {
        Link *link = links->all->pdata[i];
        write_calls(link);
        until_us = link->may_have_more ? 0 : MIN(until_us, closes_at(link));
        short events = g_queue_is_empty(&link->unsent) ? CURL_WAIT_POLLIN : CURL_WAIT_POLLIN | CURL_WAIT_POLLOUT;
        if (is_open(link))
            watched[count++] = (struct curl_waitfd){link->fd, events};
    }
    int64_t wait_us = CLAMP(until_us - g_get_monotonic_time(), 0, HOUR);
    curl_multi_poll(links->multi, watched, count, (int)((wait_us + MILLISECOND - 1) / MILLISECOND), NULL);
}

void rocket_links_turn(RocketLinks *links, int64_t until_us, int wake_fd)
{
    sleep_until(links, until_us, wake_fd);
    finish_connecting(links);
    int64_t now_us = g_get_monotonic_time();
    for (guint i = 0; i < links->all->len;) {
        Link *link = links->all->pdata[i];
        read_replies(link);
        if (now_us < closes_at(link)) {
            i++;
            continue;
        }
        fail(link, link->fd != CURL_SOCKET_BAD ? "timeout" : "cannot connect", "no answer in time");
        link_close(links, g_ptr_array_steal_index(links->all, i));
    }
}

void rocket_links_free(RocketLinks *links)
{
    while (links->all->len > 0) {
        Link *link = g_ptr_array_steal_index(links->all, 0);
        fail(link, "cancelled", "outboxd is stopping");
        link_close(links, link);
    }
    g_ptr_array_unref(links->all);
    curl_multi_cleanup(links->multi);
    g_free(links);
}
