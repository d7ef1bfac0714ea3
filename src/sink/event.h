/* A message's attributes as a CloudEvent. Each depends on the message alone, so a repeat has the same ones (G3). */
#pragma once

#include "core/message.h"

/* Unless something says otherwise. */
const char *event_default_content_type(const Message *message);

/* These three append printable ASCII with no quote or backslash. */
void event_append_source(GString *text, const Message *message);
void event_append_time(GString *text, const Message *message);

/* "topic:key", each escaped, or the message's id if it has no idempotency key. */
void event_append_idempotency_key(GString *text, const Message *message);

/* Percent-encodes what a ce- header cannot hold. */
void event_append_escaped(GString *text, const char *value);
