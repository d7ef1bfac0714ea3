/* Topics are dot-separated words. In a pattern, `*` stands for one word and `#` for any number, none included. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TOPIC_MAX_BYTES 255

bool topic_is_valid(const char *topic, size_t length);

/* A pattern has no empty word, and a wildcard only as a whole word. */
bool topic_pattern_is_valid(const char *pattern);

bool topic_matches(const char *pattern, const char *topic);

/* patterns ends with NULL. */
bool topic_matches_any(char *const *patterns, const char *topic);
