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

/* The key in such a "topic:key", or NULL if the text is anything else. Free with g_free. */
char *event_business_key(const char *idempotency_key, const char *topic);

/* With the value "true" and no payload, the message stands for a record that has no value. */
#define EVENT_TOMBSTONE_HEADER "outbox-tombstone"

/* Name and value last only for the call. */
typedef void (*EventVisit)(const char *name, const char *value, void *data);

/*
 * The headers for a broker, in plain UTF-8: the attributes, each named with a prefix of up to 15 bytes such as "ce_",
 * content-type, idempotency-key, and those of the message's own that override none of these. Its own ce-NAME is an
 * extension attribute, and gets the prefix. `scratch` saves an allocation.
 */
void event_visit_headers(const Message *message, const char *prefix, GString *scratch, EventVisit visit, void *data);
