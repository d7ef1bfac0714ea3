/* One librdkafka producer and the deliveries that it has. It connects on first use, and is for one thread. */
#pragma once

#include "sink/sink.h"

typedef struct Producer Producer;

/* Checks the properties, with no network I/O. */
bool producer_check(const struct KafkaSinkConfig *config, GError **error);

/*
 * Deliveries that have ended are appended to `ended`. Those that the broker refused with their whole batch go to
 * `suspects`, with no outcome; if that is NULL, it makes no batches. The eventfd gets news for producer_serve.
 */
Producer *producer_new(const struct KafkaSinkConfig *config, int news_fd, GPtrArray *ended, GPtrArray *suspects);

/* It may go only with the next producer_serve. */
void producer_send(Producer *producer, Delivery *delivery);

/* Waits for the network for a millisecond at most. */
void producer_serve(Producer *producer);

/* Ends what is in flight as unknown. */
void producer_free(Producer *producer);
