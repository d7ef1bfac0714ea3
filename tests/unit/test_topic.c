#include <string.h>

#include "core/topic.h"
#include "random.h"

/* The definition, with no thought for speed. */
static bool words_match(char **pattern, char **topic)
{
    if (*pattern == NULL)
        return *topic == NULL;
    if (strcmp(*pattern, "#") == 0)
        return words_match(pattern + 1, topic) || (*topic != NULL && words_match(pattern, topic + 1));
    return *topic != NULL && (strcmp(*pattern, "*") == 0 || strcmp(*pattern, *topic) == 0) &&
           words_match(pattern + 1, topic + 1);
}

static void test_matching_agrees_with_its_definition(void)
{
    static char *const PATTERN_WORDS[] = {"a", "b", "ab", "*", "#", "#"};
    static char *const TOPIC_WORDS[] = {"a", "a", "a", "b", "b", "ab", "", "*", "#"};
    unsigned matches = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char *pattern_words[8] = {NULL};
        char *topic_words[8] = {NULL};
        for (int64_t i = random_below(6); i >= 0; i--)
            pattern_words[i] = RANDOM_ITEM(PATTERN_WORDS);
        for (int64_t i = random_below(7); i >= 0; i--)
            topic_words[i] = RANDOM_ITEM(TOPIC_WORDS);
        g_autofree char *pattern = g_strjoinv(".", pattern_words);
        g_autofree char *topic = g_strjoinv(".", topic_words);
        g_assert_true(topic_pattern_is_valid(pattern));
        bool expected = words_match(pattern_words, topic_words);
        if (topic_matches(pattern, topic) != expected)
            g_error("%s against %s should give %d", pattern, topic, expected);
        matches += expected;
    }
    g_assert_true(matches > ROUNDS / 10 && matches < ROUNDS * 9 / 10);
}

static void test_many_wildcards_do_not_explode(void)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_autoptr(GString) topic = g_string_new(NULL);
    for (int i = 0; i < 60; i++) {
        g_string_append(pattern, "#.a.");
        g_string_append(topic, "a.a.");
    }
    g_assert_false(topic_matches(g_string_append(pattern, "b")->str, g_string_append(topic, "c")->str));
}

static void test_malformed_patterns_are_refused(void)
{
    static const char *const PATTERNS[] = {"", ".", "a.", ".a", "a..b", "a*", "#a", "**", "a.b#", "a\nb", "\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(PATTERNS); i++)
        g_assert_false(topic_pattern_is_valid(PATTERNS[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/topic/matching_agrees_with_its_definition", test_matching_agrees_with_its_definition);
    g_test_add_func("/topic/many_wildcards_do_not_explode", test_many_wildcards_do_not_explode);
    g_test_add_func("/topic/malformed_patterns_are_refused", test_malformed_patterns_are_refused);
    return g_test_run();
}
