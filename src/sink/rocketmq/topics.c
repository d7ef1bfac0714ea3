#include "sink/rocketmq/topics.h"

#include "sink/rocketmq/request.h"

#define ASK_MAX_US (3 * SECOND)
#define AVOID_US (30 * SECOND)
#define PLAN_LIFE_US SECOND
#define SWEEP_US MINUTE

typedef struct {
    RocketTopic known;
    RocketTopics *topics;
    int64_t answered_at_us;

    /* The lookup under way. It asks each name server in turn, since one that has just started knows no topic. */
    bool asking;
    bool for_template;
    unsigned server;
    unsigned servers_left;
    bool is_missing; /* one said so */
} Entry;

struct RocketTopics {
    const RocketSinkConfig *config;
    RocketLinks *links;
    GHashTable *entries; /* by name */
    unsigned server_count;
    unsigned best_server; /* the last that answered */
    int64_t sweep_at_us;
    bool stopped;
};

static void entry_free(void *data)
{
    Entry *entry = data;
    g_free(entry->known.name);
    g_clear_pointer(&entry->known.layout, rocket_layout_free);
    g_free(entry->known.failure.error);
    g_free(entry);
}

RocketTopics *rocket_topics_new(const RocketSinkConfig *config, RocketLinks *links)
{
    RocketTopics *topics = g_new(RocketTopics, 1);
    *topics = (RocketTopics){config, links, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
                             g_strv_length(config->name_servers)};
    return topics;
}

void rocket_topics_stop(RocketTopics *topics)
{
    topics->stopped = true;
}

void rocket_topics_free(RocketTopics *topics)
{
    g_hash_table_unref(topics->entries);
    g_free(topics);
}

static void answered(const RocketEnd *end, void *data);

/* Silent name servers together take at most half of an attempt's time. */
static void ask(Entry *entry)
{
    RocketTopics *topics = entry->topics;
    const RocketSinkConfig *config = topics->config;
    int32_t id = rocket_links_next_id(topics->links);
    GString *frame = rocket_request_route(config, id, entry->for_template ? ROCKET_TEMPLATE_TOPIC : entry->known.name);
    int64_t deadline_us = g_get_monotonic_time() + MIN(ASK_MAX_US, config->timeout_us / 2 / topics->server_count);
    rocket_links_call(topics->links, config->name_servers[entry->server], id, frame, deadline_us, answered, entry);
}

static void begin_round(Entry *entry, bool for_template)
{
    entry->asking = true;
    entry->for_template = for_template;
    entry->is_missing = for_template;
    entry->server = entry->topics->best_server;
    entry->servers_left = entry->topics->server_count;
    ask(entry);
}

static void look_up(Entry *entry)
{
    if (!entry->asking && !entry->topics->stopped)
        begin_round(entry, false);
}

static bool exists(const Entry *entry)
{
    return entry->known.layout != NULL && !entry->known.layout->is_planned;
}

static void adopt(Entry *entry, RocketLayout *layout)
{
    if (entry->for_template)
        rocket_layout_plan(layout);
    else if (exists(entry))
        rocket_layout_inherit(layout, entry->known.layout);
    g_clear_pointer(&entry->known.layout, rocket_layout_free);
    entry->known.layout = layout;
}

/* "No such topic" from one name server says more than the silence of another. */
static void note_failure(Entry *entry, const RocketEnd *end)
{
    if (entry->is_missing)
        return;
    entry->is_missing = end->reply != NULL && end->reply->code == ROCKET_NO_TOPIC;
    g_free(entry->known.failure.error);
    entry->known.failure = rocket_judge_lookup(entry->topics->config, entry->known.name, end);
}

/* A name that cannot exist goes to a broker too, which gives its own reason. */
static bool wants_template(const Entry *entry)
{
    return entry->is_missing && !entry->for_template && !exists(entry) &&
           (entry->topics->config->create_topics || !rocket_name_is_valid(entry->known.name));
}

static void answered(const RocketEnd *end, void *data)
{
    Entry *entry = data;
    RocketTopics *topics = entry->topics;
    if (topics->stopped)
        return;
    if (end->reply != NULL)
        topics->best_server = entry->server;
    bool succeeded = end->reply != NULL && end->reply->code == ROCKET_SUCCESS;
    RocketLayout *layout = succeeded ? rocket_layout_parse(end->reply->body) : NULL;
    if (layout != NULL)
        adopt(entry, layout);
    else
        note_failure(entry, end);

    if (layout == NULL && --entry->servers_left > 0) {
        entry->server = (entry->server + 1) % topics->server_count;
        ask(entry);
    } else if (layout == NULL && wants_template(entry)) {
        begin_round(entry, true);
    } else {
        entry->asking = false;
        entry->answered_at_us = g_get_monotonic_time();
    }
}

/* Topics that exist are bounded by the cluster; the names that messages bring are not. */
static gboolean is_spent(G_GNUC_UNUSED void *name, void *data, void *before_us)
{
    const Entry *entry = data;
    return !entry->asking && !exists(entry) && entry->answered_at_us < *(int64_t *)before_us;
}

static Entry *entry_named(RocketTopics *topics, const char *name, int64_t now_us)
{
    Entry *entry = g_hash_table_lookup(topics->entries, name);
    if (entry != NULL)
        return entry;
    if (now_us >= topics->sweep_at_us) {
        g_hash_table_foreach_remove(topics->entries, is_spent, &(int64_t){now_us - SWEEP_US});
        topics->sweep_at_us = now_us + SWEEP_US;
    }
    entry = g_new(Entry, 1);
    *entry = (Entry){{g_strdup(name)}, topics};
    g_hash_table_insert(topics->entries, entry->known.name, entry);
    return entry;
}

const RocketTopic *rocket_topics_find(RocketTopics *topics, const char *name, int64_t since_us, bool insist,
                                      int64_t now_us)
{
    Entry *entry = entry_named(topics, name, now_us);
    int64_t age_us = now_us - entry->answered_at_us;
    int64_t life_us = exists(entry) ? topics->config->refresh_us : PLAN_LIFE_US;
    bool is_recent = entry->known.layout != NULL && age_us < 2 * life_us;
    bool must_wait = entry->answered_at_us < since_us && (insist || !is_recent);
    if (must_wait || age_us >= life_us)
        look_up(entry);
    return must_wait ? NULL : &entry->known;
}

void rocket_topics_doubt(RocketTopics *topics, const char *name, const char *broker_name)
{
    Entry *entry = g_hash_table_lookup(topics->entries, name);
    if (entry == NULL || entry->known.layout == NULL)
        return;
    RocketBroker *broker = rocket_layout_broker(entry->known.layout, broker_name);
    if (broker != NULL)
        broker->avoided_until_us = g_get_monotonic_time() + AVOID_US;
    look_up(entry);
}

void rocket_topics_forget_broker(RocketTopics *topics, const char *name, const char *broker_name)
{
    Entry *entry = g_hash_table_lookup(topics->entries, name);
    if (entry == NULL || entry->known.layout == NULL)
        return;
    rocket_layout_remove(entry->known.layout, broker_name);
    if (entry->known.layout->brokers->len == 0) {
        g_clear_pointer(&entry->known.layout, rocket_layout_free);
        entry->answered_at_us = 0;
    }
}
