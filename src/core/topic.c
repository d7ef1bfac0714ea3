#include "core/topic.h"

#include <string.h>

#include "core/encoding.h"

bool topic_is_valid(const char *topic, size_t length)
{
    return length > 0 && length <= TOPIC_MAX_BYTES && text_is_plain(topic, length);
}

static size_t word_length(const char *word)
{
    return (size_t)(strchrnul(word, '.') - word);
}

/* NULL after the last word. */
static const char *next_word(const char *word)
{
    const char *dot = strchr(word, '.');
    return dot != NULL ? dot + 1 : NULL;
}

static bool word_is(const char *word, char wildcard)
{
    return word != NULL && word[0] == wildcard && (word[1] == '.' || word[1] == '\0');
}

bool topic_pattern_is_valid(const char *pattern)
{
    if (!topic_is_valid(pattern, strlen(pattern)))
        return false;
    for (const char *word = pattern; word != NULL; word = next_word(word)) {
        size_t length = word_length(word);
        if (length == 0 || (length > 1 && strcspn(word, "*#") < length))
            return false;
    }
    return true;
}

static bool word_matches(const char *pattern, const char *word)
{
    size_t length = word_length(word);
    return word_is(pattern, '*') || (word_length(pattern) == length && memcmp(pattern, word, length) == 0);
}

/* Only the latest `#` is ever widened, which keeps the worst case quadratic. */
bool topic_matches(const char *pattern, const char *topic)
{
    const char *after_hash = NULL;
    const char *absorb_next = NULL;
    while (topic != NULL) {
        if (word_is(pattern, '#')) {
            pattern = after_hash = next_word(pattern);
            if (pattern == NULL)
                return true;
            absorb_next = topic;
        } else if (pattern != NULL && word_matches(pattern, topic)) {
            pattern = next_word(pattern);
            topic = next_word(topic);
        } else if (after_hash != NULL) {
            pattern = after_hash;
            topic = absorb_next = next_word(absorb_next);
        } else {
            return false;
        }
    }
    while (word_is(pattern, '#'))
        pattern = next_word(pattern);
    return pattern == NULL;
}

bool topic_matches_any(char *const *patterns, const char *topic)
{
    for (; *patterns != NULL; patterns++) {
        if (topic_matches(*patterns, topic))
            return true;
    }
    return false;
}
