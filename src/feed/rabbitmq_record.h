/* Puts a message together from its frames, and makes a record of it as docs/rabbitmq.md says. No I/O. */
#pragma once

#include <amqp.h>

#include "config/rabbitmq.h"
#include "feed/record.h"

typedef struct Assembly Assembly;

Assembly *assembly_new(const RabbitFeedConfig *config);
void assembly_free(Assembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

/* Takes any frame. If that completes a message, returns its record, valid until the next call, and sets its tag. */
const Record *assembly_take(Assembly *assembly, const amqp_frame_t *frame, uint64_t *tag);
