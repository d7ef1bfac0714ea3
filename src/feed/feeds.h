/* Feeds consume from brokers into outbox_message, each on a thread of its own. */
#pragma once

#include "service/services.h"

extern const ServiceType FEEDS_SERVICE;

/* Since the config was loaded. */
typedef struct {
    char *name;
    bool consuming;
    int64_t records;
    int64_t broker_failures;
    int64_t database_failures;
} FeedFigures;

/* Any thread. The FeedFigures of each feed at work. */
GArray *feeds_figures(Services *services);
