/* Feeds consume from brokers into outbox_message, each on a thread of its own. */
#pragma once

#include "service/services.h"

extern const ServiceType FEEDS_SERVICE;
