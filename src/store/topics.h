/* Keeps outbox_topic, through which outbox_status knows which routes take a message. Only under the sequencer's lock.
 */
#pragma once

#include "store/catalog.h"

/* Records topics, which may be known already, with every filter that takes them. */
bool topics_add(Db *db, const Catalog *catalog, const GPtrArray *topics, GError **error);

/* Records which of the known topics a new filter takes. */
bool topics_add_filter(Db *db, int64_t filter_id, char *const *patterns, GError **error);
