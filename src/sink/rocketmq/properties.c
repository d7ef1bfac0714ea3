/*
 * Properties are "name 0x01 value 0x02", with no escapes. Nobody can forge one through a message, because:
 * 1. Its topic, keys and headers have been checked to hold no control character.
 * 2. Its headers are named in lower case, and every name that RocketMQ acts on has a capital.
 */
#include "sink/rocketmq/properties.h"

#include <string.h>

#include "sink/event.h"

#define ATTRIBUTE_PREFIX "ce_" /* a broker's SQL filter takes no '-' in a name */

static void add(const char *name, const char *value, void *properties)
{
    size_t name_length = strlen(name);
    size_t value_length = strlen(value);
    if (value_length == 0) /* readers would drop it */
        return;
    GString *text = properties;
    size_t at = text->len;
    char *end = mempcpy(g_string_set_size(text, at + name_length + value_length + 2)->str + at, name, name_length);
    *end++ = '\1';
    *(char *)mempcpy(end, value, value_length) = '\2';
}

void rocket_write_properties(GString *properties, const Message *message, GString *scratch)
{
    g_string_truncate(properties, 0);
    add("UNIQ_KEY", message->id, properties);
    add("TAGS", message->topic, properties);
    if (message->key != NULL) {
        /* A space would make it two keys, and index the message under another's. */
        g_string_replace(g_string_assign(scratch, message->key), " ", "%20", 0);
        add("KEYS", scratch->str, properties);
        add("__SHARDINGKEY", message->key, properties);
    }
    event_visit_headers(message, ATTRIBUTE_PREFIX, scratch, add, properties);
}

const char *rocket_topic_of(const Message *message, GString *name)
{
    return g_strdelimit(g_string_assign(name, message->topic)->str, ".", '_');
}
