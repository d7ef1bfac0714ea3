#include "alert/courier.h"

#include "alert/channel.h"
#include "alert/rules.h"

#define REFUSALS_BEFORE_WITHHOLDING 3

struct Courier {
    const ChannelConfig *config;
    Channel *channel;
    GThread *thread;
    int64_t failures; /* in a row, as are the next */
    int64_t refusals;
    bool withholding; /* the next call */

    GMutex lock; /* for the rest */
    GCond changed;
    GQueue parcels;
    bool halting;
    bool rest_was_asked;
    int64_t rest_until_us; /* monotonic, as is the next */
    int64_t next_call_us;
};

Courier *courier_new(const ChannelConfig *config, GError **error)
{
    Channel *channel = channel_open(config, error);
    if (channel == NULL)
        return NULL;
    Courier *courier = g_new(Courier, 1);
    *courier = (Courier){config, channel};
    g_mutex_init(&courier->lock);
    g_cond_init(&courier->changed);
    return courier;
}

void courier_free(Courier *courier)
{
    channel_free(courier->channel);
    g_mutex_clear(&courier->lock);
    g_cond_clear(&courier->changed);
    g_free(courier);
}

const ChannelConfig *courier_config(const Courier *courier)
{
    return courier->config;
}

static void give_back(Parcel *parcel)
{
    GAsyncQueue *progress = parcel->progress;
    g_atomic_int_set(&parcel->returned, true);
    g_async_queue_push(progress, progress);
}

static void give_all_back(Courier *courier)
{
    while (!g_queue_is_empty(&courier->parcels))
        give_back(g_queue_pop_head(&courier->parcels));
}

static void credit(Courier *courier, size_t sent)
{
    while (sent > 0) {
        Parcel *parcel = g_queue_peek_head(&courier->parcels);
        size_t left = parcel->notices->len - (size_t)parcel->sent;
        g_atomic_int_add(&parcel->sent, (int)MIN(sent, left));
        if (sent >= left)
            give_back(g_queue_pop_head(&courier->parcels));
        else
            g_async_queue_push(parcel->progress, parcel->progress);
        sent -= MIN(sent, left);
    }
}

/* Only the log hears of a failure, so it breeds no alert. */
static void log_result(const Courier *courier, const ChannelResult *result)
{
    if (result->error != NULL)
        g_warning("channel %s: sending failed and will be tried again: %s", courier->config->name, result->error);
    else if (courier->withholding)
        g_warning("channel %s: it took an alert only without its names and cause", courier->config->name);
    else if (courier->failures > 0)
        g_message("channel %s: sending works again", courier->config->name);
}

/* All else in a notice is a number or our own wording. */
static ChannelResult send_withheld(Channel *channel, Notice notice)
{
    notice.database = "WITHHELD";
    notice.route = notice.route[0] != '\0' ? "WITHHELD" : "";
    notice.cause = "this channel refused the names or the cause, which are in the log";
    notice.instance = NULL;
    return channel_send(channel, &(Notice *){&notice}, 1);
}

/*
 * A notice that is refused for its text must not block those behind it. So it goes alone, and then with that text
 * withheld. A channel that refuses everything refuses that too, and loses nothing.
 */
static ChannelResult send_some(Courier *courier, Notice *const *notices, size_t count)
{
    ChannelResult result = courier->withholding
                               ? send_withheld(courier->channel, *notices[0])
                               : channel_send(courier->channel, notices, courier->refusals > 0 ? 1 : count);
    log_result(courier, &result);
    courier->refusals = result.refused ? courier->refusals + 1 : 0;
    courier->withholding = !courier->withholding && courier->refusals >= REFUSALS_BEFORE_WITHHOLDING;
    return result;
}

/* Holds the lock, except during the call. One call may carry notices of several databases. */
static void make_call(Courier *courier)
{
    g_autoptr(GPtrArray) unsent = g_ptr_array_new();
    int64_t instances = 1;
    for (const GList *link = courier->parcels.head; link != NULL; link = link->next) {
        const Parcel *parcel = link->data;
        instances = MAX(instances, parcel->instances);
        for (guint i = (guint)parcel->sent; i < parcel->notices->len; i++)
            g_ptr_array_add(unsent, parcel->notices->pdata[i]);
    }
    g_mutex_unlock(&courier->lock);
    ChannelResult result = send_some(courier, (Notice **)unsent->pdata, unsent->len);
    g_mutex_lock(&courier->lock);

    int64_t now_us = g_get_monotonic_time();
    courier->next_call_us = now_us + channel_gap_us(channel_per_minute(courier->channel), instances);
    courier->failures = result.error != NULL ? courier->failures + 1 : 0;
    credit(courier, result.sent);
    /* With no rest before withholding, a channel that has merely recovered nearly always gets the whole text. */
    if (result.error != NULL && !courier->withholding) {
        courier->rest_until_us = now_us + alert_backoff_us(courier->failures, result.retry_after_us, g_random_int());
        courier->rest_was_asked = result.retry_after_us > 0;
        give_all_back(courier);
    }
    g_free(result.error);
}

static void *run(void *data)
{
    Courier *courier = data;
    g_mutex_lock(&courier->lock);
    while (!courier->halting) {
        if (g_queue_is_empty(&courier->parcels))
            g_cond_wait(&courier->changed, &courier->lock);
        else if (g_get_monotonic_time() < courier->next_call_us)
            g_cond_wait_until(&courier->changed, &courier->lock, courier->next_call_us);
        else
            make_call(courier);
    }
    give_all_back(courier);
    g_mutex_unlock(&courier->lock);
    return NULL;
}

void courier_start(Courier *courier, const Courier *predecessor)
{
    if (predecessor != NULL)
        courier->next_call_us = predecessor->next_call_us;
    courier->thread = g_thread_new("alert-channel", run, courier);
}

void courier_halt(Courier *courier)
{
    g_mutex_lock(&courier->lock);
    courier->halting = true;
    g_cond_signal(&courier->changed);
    g_mutex_unlock(&courier->lock);
    channel_cancel(courier->channel);
    g_clear_pointer(&courier->thread, g_thread_join);
}

static bool is_resting(const Courier *courier)
{
    return courier->halting || g_get_monotonic_time() < courier->rest_until_us;
}

bool courier_is_resting(Courier *courier)
{
    g_mutex_lock(&courier->lock);
    bool resting = is_resting(courier);
    g_mutex_unlock(&courier->lock);
    return resting;
}

void courier_rouse(Courier *courier)
{
    g_mutex_lock(&courier->lock);
    if (!courier->rest_was_asked)
        courier->rest_until_us = 0;
    g_mutex_unlock(&courier->lock);
}

void courier_take(Courier *courier, Parcel *parcel)
{
    g_mutex_lock(&courier->lock);
    if (is_resting(courier))
        give_back(parcel);
    else
        g_queue_push_tail(&courier->parcels, parcel);
    g_cond_signal(&courier->changed);
    g_mutex_unlock(&courier->lock);
}
