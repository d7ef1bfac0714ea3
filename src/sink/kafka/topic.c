#include "sink/kafka/topic.h"

#include <stdatomic.h>
#include <string.h>

/* On any thread. Nothing else tells the number of partitions without a request. */
static int32_t partition(const rd_kafka_topic_t *handle, const void *key, size_t length, int32_t count, void *data,
                         G_GNUC_UNUSED void *record)
{
    atomic_store_explicit(&((KafkaTopic *)data)->partitions, count, memory_order_relaxed);
    return rd_kafka_msg_partitioner_murmur2_random(handle, key, length, count, NULL, NULL);
}

KafkaTopic *kafka_topic_new(rd_kafka_t *client, const char *name)
{
    KafkaTopic *topic = g_new0(KafkaTopic, 1);
    topic->gates = g_ptr_array_new_with_free_func(g_free);
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client);
    char partitioner[32] = "";
    rd_kafka_topic_conf_get(conf, "partitioner", partitioner, &(size_t){sizeof partitioner});
    if (strcmp(partitioner, KAFKA_JAVA_PARTITIONER) == 0) {
        rd_kafka_topic_conf_set_opaque(conf, topic);
        rd_kafka_topic_conf_set_partitioner_cb(conf, partition);
    }
    if ((topic->handle = rd_kafka_topic_new(client, name, conf)) == NULL)
        g_clear_pointer(&topic, kafka_topic_free);
    return topic;
}

Gate *kafka_topic_gate(KafkaTopic *topic, const Message *message)
{
    int32_t count = topic->partitions;
    if (message->key == NULL || count == 0)
        return NULL;
    guint index =
        (guint)rd_kafka_msg_partitioner_murmur2(topic->handle, message->key, strlen(message->key), count, NULL, NULL);
    while (topic->gates->len <= index)
        g_ptr_array_add(topic->gates, g_memdup2(&(Gate){topic}, sizeof(Gate)));
    return topic->gates->pdata[index];
}

void kafka_topic_release(KafkaTopic *topic)
{
    rd_kafka_topic_destroy(topic->handle);
}

void kafka_topic_free(KafkaTopic *topic)
{
    g_ptr_array_unref(topic->gates);
    g_free(topic);
}
