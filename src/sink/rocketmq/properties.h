/* A message as RocketMQ sees it. No I/O. */
#pragma once

#include "core/message.h"

/* Replaces the text. It depends on the message alone, so a repeat has the same (G3). */
void rocket_write_properties(GString *properties, const Message *message, GString *scratch);

/* The message's topic with '_' for each dot, kept in `name`. RocketMQ may still refuse it. */
const char *rocket_topic_of(const Message *message, GString *name);
