#include "feed/feeds.h"

#include "config/built_with.h"
#include "feed/feed.h"

static const FeedType *const TYPES[] = {
#if HAVE_KAFKA
    &KAFKA_FEED,
#endif
#if HAVE_RABBITMQ
    &RABBITMQ_FEED,
#endif
    NULL,
};

static const FeedType *type_for(const FeedConfig *config)
{
    for (const FeedType *const *type = TYPES; *type != NULL; type++) {
        if ((*type)->serves(config))
            return *type;
    }
    g_assert_not_reached();
}

static bool is_wanted(const Config *config)
{
    return config->feeds->len > 0;
}

static void close_feeds(void *state)
{
    GPtrArray *feeds = state;
    for (guint i = 0; i < feeds->len; i++)
        feed_stop(feeds->pdata[i]);
    g_ptr_array_unref(feeds);
}

static void *open_feeds(Services *services, Config *config, G_GNUC_UNUSED void *previous, GError **error)
{
    g_autoptr(GPtrArray) feeds = g_ptr_array_new_with_free_func((GDestroyNotify)feed_free);
    for (guint i = 0; i < config->feeds->len; i++) {
        const FeedConfig *each = config->feeds->pdata[i];
        Feed *feed = feed_new(type_for(each), config, each, services_host(services)->troubles, error);
        if (feed == NULL)
            return NULL;
        g_ptr_array_add(feeds, feed);
    }
    return g_steal_pointer(&feeds);
}

static void start_feeds(void *state)
{
    const GPtrArray *feeds = state;
    for (guint i = 0; i < feeds->len; i++)
        feed_start(feeds->pdata[i]);
}

/* Two consumers of one queue at once could write a key's records out of order. */
const ServiceType FEEDS_SERVICE = {is_wanted, open_feeds, start_feeds, close_feeds, .takes_turns = true};

static void figures_clear(void *figures)
{
    g_free(((FeedFigures *)figures)->name);
}

GArray *feeds_figures(Services *services)
{
    GArray *all = g_array_new(false, false, sizeof(FeedFigures));
    g_array_set_clear_func(all, figures_clear);
    const GPtrArray *feeds = services_hold(services, &FEEDS_SERVICE);
    for (guint i = 0; feeds != NULL && i < feeds->len; i++) {
        FeedFigures figures = feed_figures(feeds->pdata[i]);
        g_array_append_val(all, figures);
    }
    services_let_go(services);
    return all;
}
