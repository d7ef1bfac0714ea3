#include "sink/rocketmq/layout.h"

#include <string.h>

#include "config/rocketmq.h"
#include "core/encoding.h"
#include "sink/rocketmq/reply.h"
#include "sink/rocketmq/request.h"

#define WRITE_PERMISSION 2
#define MASTER_ID "0"
#define MAX_BROKERS 1024
#define MAX_QUEUES 65536 /* of a broker */
#define MAX_NAME_BYTES 255

static RocketBroker *broker_at(const RocketLayout *layout, guint index)
{
    return &g_array_index(layout->brokers, RocketBroker, index);
}

RocketBroker *rocket_layout_broker(const RocketLayout *layout, const char *name)
{
    for (guint i = 0; name != NULL && i < layout->brokers->len; i++) {
        if (strcmp(broker_at(layout, i)->name, name) == 0)
            return broker_at(layout, i);
    }
    return NULL;
}

void rocket_layout_remove(RocketLayout *layout, const char *name)
{
    const RocketBroker *broker = rocket_layout_broker(layout, name);
    if (broker != NULL)
        g_array_remove_index(layout->brokers, (guint)(broker - broker_at(layout, 0)));
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const RocketBroker *)one)->name, ((const RocketBroker *)other)->name);
}

static void broker_clear(void *data)
{
    RocketBroker *broker = data;
    g_free(broker->name);
    g_free(broker->address);
}

/* Name servers before 4.9.4 write a broker's ids as bare numbers: {0:"host:port"}. */
static GString *quote_bare_names(Bytes text)
{
    GString *json = g_string_sized_new(text.length);
    bool in_string = false;
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        const char *next = at;
        while (!in_string && next < end && g_ascii_isdigit(*next))
            next++;
        if (next > at && next < end && *next == ':') {
            g_string_append_printf(json, "\"%.*s\"", (int)(next - at), at);
        } else {
            if (next == at)
                next += *at == '\\' && at + 1 < end ? 2 : 1;
            in_string ^= *at == '"';
            g_string_append_len(json, at, next - at);
        }
        at = next;
    }
    return json;
}

static const char *text_member(json_object *object, const char *name)
{
    return json_object_get_string(rocket_member(object, name, json_type_string));
}

static bool add_broker(RocketLayout *layout, const char *name, int queues, bool is_unlisted)
{
    if (name == NULL || strlen(name) > MAX_NAME_BYTES || !text_is_plain(name, strlen(name)) ||
        rocket_layout_broker(layout, name) != NULL || queues < 0 || queues > MAX_QUEUES ||
        layout->brokers->len == MAX_BROKERS)
        return false;
    RocketBroker broker = {.name = g_strdup(name), .queues = queues, .is_unlisted = is_unlisted};
    g_array_append_val(layout->brokers, broker);
    return true;
}

/* An ordered topic has "broker-a:4;broker-b:4" on the name servers, which names even brokers that are down. */
static void add_absent_brokers(RocketLayout *layout, const char *order)
{
    g_auto(GStrv) entries = g_strsplit(order != NULL ? order : "", ";", MAX_BROKERS);
    for (char **entry = entries; *entry != NULL; entry++) {
        g_auto(GStrv) parts = g_strsplit(g_strstrip(*entry), ":", 2);
        guint64 queues = 0;
        if (g_strv_length(parts) == 2 && g_ascii_string_to_unsigned(parts[1], 10, 1, MAX_QUEUES, &queues, NULL))
            add_broker(layout, parts[0], (int)queues, true);
    }
}

static bool read_queues(RocketLayout *layout, json_object *entry)
{
    const char *name = text_member(entry, "brokerName");
    int queues = json_object_get_int(rocket_member(entry, "writeQueueNums", json_type_int));
    int permissions = json_object_get_int(rocket_member(entry, "perm", json_type_int));
    return add_broker(layout, name, permissions & WRITE_PERMISSION ? queues : 0, false);
}

static bool read_master(RocketLayout *layout, json_object *entry)
{
    RocketBroker *broker = rocket_layout_broker(layout, text_member(entry, "brokerName"));
    const char *address = text_member(rocket_member(entry, "brokerAddrs", json_type_object), MASTER_ID);
    if (broker == NULL || broker->address != NULL || address == NULL)
        return true;
    broker->address = rocket_address_parse(address);
    return broker->address != NULL;
}

static bool read_each(RocketLayout *layout, json_object *route, const char *name,
                      bool (*read_entry)(RocketLayout *, json_object *))
{
    json_object *entries = rocket_member(route, name, json_type_array);
    if (entries == NULL || json_object_array_length(entries) > MAX_BROKERS)
        return false;
    for (size_t i = 0; i < json_object_array_length(entries); i++) {
        if (!read_entry(layout, json_object_array_get_idx(entries, i)))
            return false;
    }
    return true;
}

RocketLayout *rocket_layout_parse(Bytes body)
{
    RocketLayout *layout = g_new0(RocketLayout, 1);
    layout->brokers = g_array_new(false, false, sizeof(RocketBroker));
    g_array_set_clear_func(layout->brokers, broker_clear);

    g_autoptr(GString) json = quote_bare_names(body);
    json_object *route = rocket_parse_object((Bytes){json->str, json->len});
    if (read_each(layout, route, "queueDatas", read_queues) && read_each(layout, route, "brokerDatas", read_master)) {
        add_absent_brokers(layout, text_member(route, "orderTopicConf"));
        g_array_sort(layout->brokers, compare_names);
    } else {
        g_clear_pointer(&layout, rocket_layout_free);
    }
    json_object_put(route);
    return layout;
}

void rocket_layout_free(RocketLayout *layout)
{
    g_array_unref(layout->brokers);
    g_free(layout);
}

/* On one broker. A topic that appeared on several, one after the other, would move its keys each time. */
void rocket_layout_plan(RocketLayout *layout)
{
    while (layout->brokers->len > 0 && broker_at(layout, 0)->queues == 0)
        g_array_remove_index(layout->brokers, 0);
    if (layout->brokers->len > 0) {
        g_array_set_size(layout->brokers, 1);
        broker_at(layout, 0)->queues = MIN(broker_at(layout, 0)->queues, ROCKET_NEW_TOPIC_QUEUES);
    }
    layout->is_planned = true;
}

void rocket_layout_inherit(RocketLayout *layout, const RocketLayout *earlier)
{
    for (guint i = 0; i < earlier->brokers->len; i++) {
        const RocketBroker *known = broker_at(earlier, i);
        RocketBroker *listed = rocket_layout_broker(layout, known->name);
        if (listed != NULL) {
            if (g_strcmp0(listed->address, known->address) == 0)
                listed->avoided_until_us = known->avoided_until_us;
        } else if (known->queues > 0 && layout->brokers->len < MAX_BROKERS) {
            RocketBroker kept = {g_strdup(known->name), g_strdup(known->address), known->queues, .is_unlisted = true};
            g_array_append_val(layout->brokers, kept);
        }
    }
    g_array_sort(layout->brokers, compare_names);
}

/* A time of NEVER offers every queue. */
static uint32_t offered_queues(const RocketBroker *broker, int64_t now_us)
{
    bool usable =
        now_us == NEVER || (broker->address != NULL && !broker->is_unlisted && now_us >= broker->avoided_until_us);
    return usable ? (uint32_t)broker->queues : 0;
}

static RocketQueue pick(const RocketLayout *layout, uint32_t number, int64_t now_us)
{
    uint32_t total = 0;
    for (guint i = 0; i < layout->brokers->len; i++)
        total += offered_queues(broker_at(layout, i), now_us);
    if (total == 0)
        return (RocketQueue){0};
    RocketBroker *broker = broker_at(layout, 0);
    for (number %= total; number >= offered_queues(broker, now_us); broker++)
        number -= offered_queues(broker, now_us);
    return (RocketQueue){broker, (int)number};
}

RocketQueue rocket_layout_queue_of(const RocketLayout *layout, const char *key)
{
    uint32_t hash = 0;
    for (; *key != '\0'; key = g_utf8_next_char(key)) {
        gunichar character = (unsigned char)*key < 0x80 ? (gunichar)*key : g_utf8_get_char(key);
        if (character > 0xffff) { /* Java hashes UTF-16 */
            hash = 31 * hash + 0xd800 + ((character - 0x10000) >> 10);
            character = 0xdc00 + (character & 0x3ff);
        }
        hash = 31 * hash + character;
    }
    return pick(layout, hash > INT32_MAX ? -hash : hash, NEVER);
}

RocketQueue rocket_layout_any_queue(const RocketLayout *layout, uint32_t turn, int64_t now_us)
{
    RocketQueue queue = pick(layout, turn, now_us);
    return queue.broker != NULL ? queue : pick(layout, turn, NEVER);
}
