/* A pattern and a topic, on a line each, against the plainest way to match them. */
#include "core/topic.h"
#include "fuzz.h"

static bool matches_by_table(const char *pattern, const char *topic)
{
    g_auto(GStrv) wanted = g_strsplit(pattern, ".", -1);
    g_auto(GStrv) words = g_strsplit(topic, ".", -1);
    guint count = g_strv_length(words);
    bool reached[TOPIC_MAX_BYTES + 2] = {true}; /* whether the pattern so far takes that many words */
    for (char **want = wanted; *want != NULL; want++) {
        if (strcmp(*want, "#") == 0) {
            for (guint i = 1; i <= count; i++)
                reached[i] |= reached[i - 1];
            continue;
        }
        for (guint i = count; i > 0; i--)
            reached[i] = reached[i - 1] && (strcmp(*want, "*") == 0 || strcmp(*want, words[i - 1]) == 0);
        reached[0] = false;
    }
    return reached[count];
}

static void fuzz(Bytes input)
{
    topic_is_valid(input.data, input.length);
    g_auto(GStrv) lines = fuzz_lines(input, 2);
    if (topic_pattern_is_valid(lines[0]) && topic_is_valid(lines[1], strlen(lines[1])))
        g_assert(topic_matches(lines[0], lines[1]) == matches_by_table(lines[0], lines[1]));
}
